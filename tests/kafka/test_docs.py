"""The manual's commands. It lives here because some of them need the broker."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from stream_imputer.cli import group
from stream_imputer.domain.declarations import SETTING_NAMES, declare

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# The daemon never exits, so it is stopped as an operator would, once it has published.
PRELUDE = r"""
set -euo pipefail
stream-imputer() {
  case " $* " in
    *" --brokers $TEST_BROKER "*) ;;
    *" --brokers "*) echo "a command that is run must use the local broker" >&2; return 1 ;;
    *) "$PYTHON" -m stream_imputer "$@"; return ;;
  esac
  [ "$1" = run ] || { "$PYTHON" -m stream_imputer "$@"; return; }
  "$PYTHON" -m stream_imputer "$@" 2>daemon.log &
  for _ in $(seq 600); do grep -qs "active:" daemon.log || ! kill -0 $! 2>/dev/null && break; sleep 0.2; done
  kill $! || cat daemon.log >&2
  wait $!
}
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, broker):
    """Where a reader stands after the demo. `scripts/kafka` gives the broker that is running already."""
    folder = tmp_path_factory.mktemp("reader")
    subprocess.run([sys.executable, "-m", "stream_imputer", "demo"], cwd=folder, check=True, capture_output=True)
    (folder / "scripts").mkdir()
    (folder / "scripts/kafka").write_text(f"#!/bin/sh\necho {broker.address}\n")
    (folder / "scripts/kafka").chmod(0o755)
    return folder


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh") or blocks(p, "python")], ids=lambda p: p.name)
def test_the_commands_and_programs_of_a_page_run(page, folder, broker):
    # Each page starts from fresh topics, and takes any free port.
    commands = re.sub(r"(--(?:topic|input|output|live) )(?=\w)", rf"\1{page.stem}.", "".join(blocks(page, "sh")))
    commands = re.sub(r"--metrics-port \d+", "--metrics-port 0", commands)
    environment = os.environ | {"PYTHON": sys.executable, "TEST_BROKER": broker.address}
    for command in (["bash", "-c", PRELUDE + commands], [sys.executable, "-c", "".join(blocks(page, "python"))]):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_options_and_links_that_exist(page):
    text = page.read_text()
    for line in "".join(blocks(page, "text")).replace("\\\n", " ").splitlines():
        if match := re.match(r"\s*stream-imputer (\w+) (.*)", line):
            flags = {flag for param in group.get_command(None, match[1]).params for flag in param.opts}
            assert {word for word in shlex.split(match[2]) if word.startswith("--")} <= flags
    for settings in map(tomllib.loads, blocks(page, "toml")):
        declare({key: value for key, value in settings.items() if key.replace("-", "_") in SETTING_NAMES})
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
