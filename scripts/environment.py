"""Makes the checkout's own virtual environment, so that the other scripts need nothing but Python."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".venv"
BIN = HOME / ("Scripts" if os.name == "nt" else "bin")


def run_installed(extras: str, *command: str) -> int:
    """Install the project with these extras at the pinned versions, if need be, and run one of its programs."""
    pins = ROOT / "constraints.txt"
    digest = hashlib.sha256(pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()
    if not (done := HOME / f"installed-{digest[:12]}").exists():
        print(f"Installing into {HOME}...", file=sys.stderr)
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
        install = [BIN / "python", "-m", "pip", "install", "--quiet", "--constraint", pins, "--editable", f".{extras}"]
        if failure := subprocess.call(install, cwd=ROOT):
            return failure
        done.touch()
    path = f"{BIN}{os.pathsep}{os.environ.get('PATH', '')}"
    return subprocess.call([BIN / command[0], *command[1:]], env={**os.environ, "PATH": path})
