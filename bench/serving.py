"""Starts servers for a benchmark."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Served:
    address: str
    pid: int

    @property
    def url(self) -> str:
        return f"postgresql://veer@{self.address}/veer"

    def peak_bytes(self) -> int:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) << 10

    def open_files(self) -> list[str]:
        """Sockets too."""
        files = []
        for handle in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                files.append(str(handle.readlink()))
        return files

    def cpu_seconds(self) -> float:
        # The id of a process's CPU clock, as clock_getcpuclockid(3) makes it on Linux.
        return time.clock_gettime(~self.pid << 3 | 2)


@contextlib.contextmanager
def started(command: Sequence[str | Path], ready: str, env: Mapping[str, str] | None = None) -> Iterator[Served]:
    """Runs a server until its log has `ready` before a loopback address. The log is a file, which never blocks it."""
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=env, process_group=0) as process,
    ):
        try:
            while not (found := re.search(ready + r"(127\.0\.0\.1:\d+)\D", Path(log.name).read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"the server did not start: {Path(log.name).read_text()}")
                time.sleep(0.002)
            yield Served(found[1], process.pid)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def serve(
    veer: str | Path, *flags: str | Path, env: Mapping[str, str] | None = None
) -> contextlib.AbstractContextManager[Served]:
    """Runs `veer serve` on a free loopback port."""
    return started([veer, "serve", "--listen", "127.0.0.1:0", *flags], "listening on ", env)
