"""Runs Python in the project's own environment, which it sets up in .venv when needed.

python3 run.py examples/train_stairs_transfer.py
python3 run.py -m pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PYTHONS = ("3.11", "3.12", "3.13")  # those for which opensim has a wheel


def set_up() -> None:
    """Install, unless the environment was made here and from the same requirements."""
    requirements = b"".join((ROOT / name).read_bytes() for name in ("setup.cfg", "constraints.txt"))
    wanted = hashlib.sha256(os.fsencode(ROOT) + requirements).hexdigest()
    stamp = ENVIRONMENT / "installed.sha256"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if (version := "{}.{}".format(*sys.version_info)) not in PYTHONS:
        sys.exit(f"osimrl needs Python {PYTHONS[0]} to {PYTHONS[-1]}, and this is {version}")
    print(
        f"Installing osimrl in {ENVIRONMENT}. This takes a minute or more, once.", file=sys.stderr
    )
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    install = ["-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", ".[dev]"]
    if subprocess.call([PYTHON, *install], cwd=ROOT):
        sys.exit("The installation failed; pip's message is above.")
    stamp.write_text(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    set_up()
    command = [str(PYTHON), *sys.argv[1:]]
    if os.name == "nt":  # there, exec would return to the prompt while the program still runs
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)
