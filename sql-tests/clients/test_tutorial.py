"""The commands of docs/tutorial.md, in order. Each `text` block is what the command before it prints."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from conftest import SUITES, clean_environment, run, veer_command
from playwright.sync_api import expect
from test_console import start, tab


def test_the_tutorial_ends_with_a_chart(tmp_path, browser):
    blocks = re.findall(r"```(\w+)[^\n]*\n(.*?)```", (SUITES.parent / "docs/tutorial.md").read_text(), re.DOTALL)
    program = Path(veer_command()[0]).resolve()
    environment = clean_environment(PATH=f"{program.parent}:{os.environ['PATH']}", VEER_LISTEN="127.0.0.1:0")
    (tmp_path / "docs").symlink_to(SUITES.parent / "docs")
    *steps, (_, serve), (_, sql) = blocks
    for language, text in steps:
        if language == "sh":
            printed = run("bash", "-ec", f"exec 2>&1; {text}", cwd=tmp_path, env=environment)
        else:
            assert printed == text
    command = shlex.split(re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:0", serve))
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            page = browser.new_page()
            page.goto(next(line for line in server.stderr if "console is at" in line).split()[-1])
            start(page, sql)
            tab(page, "Chart")
            expect(page.locator("#canvas circle")).to_have_count(12)
        finally:
            server.kill()
