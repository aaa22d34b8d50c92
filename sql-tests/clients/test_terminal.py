"""`veer query` on a terminal."""

import re

import pexpect
from conftest import SLOW, clean_environment, veer_command


def terminal(sql, folder, columns=50):
    program, *arguments = map(str, veer_command("query", sql))
    environment = clean_environment(TERM="xterm", LANG="C.UTF-8")
    return pexpect.spawn(
        program, arguments, cwd=folder, env=environment, dimensions=(24, columns), encoding="utf-8", timeout=60
    )


def test_a_table_fits(tmp_path):
    lines = terminal("SELECT 1234567890123456789012 AS n, repeat('word ', 40) AS text", tmp_path).read().splitlines()
    assert max(map(len, lines)) <= 50 and re.fullmatch(r" 1234567890123456789012 \| word.*…", lines[-2])
    wide = ", ".join(f"{number} AS column_{number}" for number in range(9))
    assert terminal(f"SELECT {wide}", tmp_path).read().splitlines()[-3:] == ["column_7 | 7", "column_8 | 8", "(1 row)"]


def test_a_long_query_shows_its_progress(tmp_path):
    with terminal(SLOW, tmp_path, columns=100) as child:
        child.expect(r"\d+%")
