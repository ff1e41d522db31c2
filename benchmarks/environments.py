"""Environments of their own, for peers that pin their dependencies."""

import subprocess
import sys
from pathlib import Path


def programs_of(name: str, requirement: str) -> Path:
    """Install a peer in `.venv-NAME`, if it is not there yet, and give its folder of programs."""
    home = Path(__file__).parents[1] / f".venv-{name}"
    programs, stamp = home / "bin", home / requirement
    if not stamp.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        install = [programs / "python", "-m", "pip", "install", "--quiet", requirement]
        subprocess.run(install, check=True)
        stamp.touch()
    return programs
