"""Inputs and outputs on a real XRootD server."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from analyses import DATA, assert_same_histograms

from vcb_coffea import AnalysisHistograms
from vcb_coffea.errors import ServerError
from vcb_coffea.pipeline.cache.folder import OutputFolder

# xrootd has no option to listen on loopback alone, so this narrows the address that it binds.
LOOPBACK_ONLY = """
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>
int bind(int fd, const struct sockaddr *address, socklen_t size) {
    if (address->sa_family == AF_INET6) return -1;
    if (address->sa_family == AF_INET)
        ((struct sockaddr_in *)address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return syscall(SYS_bind, fd, address, size);
}
"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def server(programs, start, wait_for, free_port):
    """Its URL and its process."""
    # As root it runs as another user, who cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copytree(DATA, folder / "store/data")
        (folder / "store").chmod(0o777)
        compiler = shutil.which("cc") or next(programs.glob("*-gcc"))
        build = [compiler, "-shared", "-fPIC", "-xc", "-", "-o", folder / "loopback.so"]
        subprocess.run(build, input=LOOPBACK_ONLY, text=True, check=True)
        (folder / "xrootd.cfg").write_text(
            f"all.export /store\noss.localroot {folder}\nall.adminpath {folder}\n"
            f"all.pidpath {folder}\nxrd.network nodnr\n"
        )
        user = ["-R", "nobody"] if os.geteuid() == 0 else []
        process = start(
            [programs / "xrootd", "-I", "v4", "-p", free_port, "-c", folder / "xrootd.cfg", *user],
            cwd=folder,
            env=os.environ | {"LD_PRELOAD": str(folder / "loopback.so")},
        )
        wait_for(lambda: listens(free_port) or process.poll() is not None)
        yield f"root://127.0.0.1:{free_port}//store", process


def test_inputs_and_outputs_on_a_server(baseline, fill, server, tmp_path, monkeypatch):
    url, process = server
    # Workers inherit these, and then give up on a dead server at once.
    monkeypatch.setenv("XRD_CONNECTIONRETRY", "1")
    monkeypatch.setenv("XRD_CONNECTIONWINDOW", "2")
    analysis = baseline.with_files(
        ttbar=[f"{url}/data/ttbar.root"],
        ttbar_cb=[f"{url}/data/*_cb.root"],
        wjets=[f"{url}/data/wjets.root", f"{url}/data/gone.root"],
    )
    found = fill(analysis, f"{url}/out", skip_bad_files=True)
    assert_same_histograms(found, baseline.histograms)
    assert found.provenance["skipped_files"] == {f"{url}/data/gone.root": "no such file"}

    # A second run replaces files on the server, and removes those that it supersedes.
    narrower = analysis.changed(margins={"jet_pt": 22})
    again = fill(narrower, f"{url}/out", skip_bad_files=True)
    assert_same_histograms(AnalysisHistograms.load(f"{url}/out/histograms.zip"), again)
    assert len(OutputFolder(f"{url}/out").names("tagged")) == 3

    process.kill()
    process.wait()
    unreachable = baseline.with_files(wjets=[DATA / "wjets.root", f"{url}/data/qcd.root"])
    with pytest.raises(ServerError, match=r"qcd\.root: cannot be reached"):
        fill(unreachable, baseline.copy_of_output(tmp_path / "out"), workers=1, skip_bad_files=True)
