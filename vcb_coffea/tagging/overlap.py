"""Keeping a worker's core busy while a server works on its jets."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inference import Backend, load, predict
from vcb_coffea.tagging.inputs import Particles

Block = TypeVar("Block")
Result = TypeVar("Result")

_turn: ContextVar["threading.Lock | None"] = ContextVar("turn", default=None)


def map_blocks(
    work: Callable[[Block], Result], blocks: Sequence[Block], backend: Backend
) -> list[Result]:
    """Each block's result. With a server, the next is begun while one is in `predict_together`.

    Two threads take turns and never work at once, so `work` need not be safe for threads.
    """
    if backend.triton is None:
        return [work(block) for block in blocks]
    turn, failures = threading.Lock(), list[Exception]()

    def in_turn(block: Block) -> Result:
        with turn:
            # Or a server that is down would be waited for again, block after block.
            if failures:
                raise failures[0]
            _turn.set(turn)
            try:
                return work(block)
            except Exception as error:
                failures.append(error)
                raise

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(in_turn, blocks))


@contextmanager
def _letting_the_next_block_work() -> Iterator[None]:
    if (turn := _turn.get()) is not None:
        turn.release()
    try:
        yield
    finally:
        if turn is not None:
            turn.acquire()


def predict_together(
    backend: Backend, *requests: tuple[Model, Particles]
) -> list[NDArray[np.float32]]:
    """Each model's scores for its jets. A server gets all of them at once."""
    if backend.triton is None:
        return [predict(model, jets, backend) for model, jets in requests]
    for model, _ in requests:
        load(model, backend)  # in our turn, so that an absent server is waited for only once
    with _letting_the_next_block_work(), ThreadPoolExecutor(len(requests)) as pool:
        answers = [pool.submit(predict, model, jets, backend) for model, jets in requests]
        return [answer.result() for answer in answers]
