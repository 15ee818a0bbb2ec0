"""What a facility puts before its Triton servers, on loopback."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle

import grpc


@contextmanager
def gateway(*replicas, before=lambda method, request, context: None):
    """Passes each request to the next replica, after calling `before`. Gives its address."""
    channels = [grpc.insecure_channel(replica.url) for replica in replicas]
    turns = cycle(channels)

    class Forward(grpc.GenericRpcHandler):
        def service(self, call):
            def forward(request, context):
                before(call.method.rpartition("/")[2], request, context)
                try:
                    return next(turns).unary_unary(call.method)(request)
                except grpc.RpcError as error:
                    context.abort(error.code(), error.details())

            return grpc.unary_unary_rpc_method_handler(forward)

    server = grpc.server(ThreadPoolExecutor(32), [Forward()])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()
        for channel in channels:
            channel.close()


@contextmanager
def connection_limiter(server, closed_for):
    """Hangs up on everyone for some seconds. Gives its address, and the connections let in."""
    admitted, opens = [], time.monotonic() + closed_for

    def pump(source, sink):
        with source, suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)

    def accept(listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                if time.monotonic() < opens:
                    client.close()
                    continue
                admitted.append(client)
                upstream = socket.create_connection((server.host, server.port))
                for ends in ((client, upstream), (upstream, client)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", admitted
        listener.shutdown(socket.SHUT_RDWR)
