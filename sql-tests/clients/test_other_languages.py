"""pgJDBC, node-postgres and postgres.js. The checks are in their programs."""

import os
import shutil
from pathlib import Path

from conftest import LARGE, PASSWORD, SLOW, TOOLS, need, run

HERE = Path(__file__).parent
JAR = Path("/usr/share/java/postgresql.jar")
MODULES = TOOLS / "node/node_modules"


def test_jdbc(server):
    need(shutil.which("javac") and JAR.exists(), "pgJDBC")
    url = f"jdbc:postgresql://127.0.0.1:{server.port}/lake?user=ana&password={PASSWORD}"
    assert run("java", "-ea", "-XX:TieredStopAtLevel=1", "-cp", JAR, HERE / "Jdbc.java", url, LARGE, SLOW) == "ok\n"


def test_node(server):
    need(shutil.which("node") and MODULES.exists(), "node-postgres")
    assert (
        run("node", HERE / "node.cjs", server.url, LARGE, SLOW, env=os.environ | {"NODE_PATH": str(MODULES)}) == "ok\n"
    )
