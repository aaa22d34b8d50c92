"""Starts Veer for a benchmark."""

import contextlib
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path


@contextlib.contextmanager
def serve(veer: str | Path, *flags: str | Path, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Runs `veer serve` on a free loopback port, and gives its URL. The log goes to a file, which never blocks it."""
    command = [veer, "serve", "--listen", "127.0.0.1:0", *flags]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log, env=env) as process:
        try:
            while not (found := re.search("listening on (.*);", Path(log.name).read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"the server did not start: {Path(log.name).read_text()}")
                time.sleep(0.001)
            yield f"postgresql://veer@{found[1]}/veer"
        finally:
            process.kill()
