"""Set up this checkout in .venv, then run the `adaerror` command or one of the jobs below.

python run.py compare [ml-100k | ml-1m | FILE]
python run.py test [pytest options]
python run.py bench [NAME ...]
python run.py reproduce [ml-100k | ml-1m | FILE] [--help]
"""

import hashlib
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _text_of(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def install() -> None:
    """Build again only when something that needs building has changed."""
    kernels = sorted((ROOT / "adaerror_surprise/kernels").iterdir())
    inputs = [ROOT / "pyproject.toml", ROOT / "setup.py"]
    inputs += [path for path in kernels if path.suffix in (".pyx", ".pxi", ".h")]
    digest = hashlib.sha256(
        b"".join([sys.version.encode(), *map(Path.read_bytes, inputs)])
    ).hexdigest()
    stamp = VENV / "built-from"
    if _text_of(stamp) == digest:
        return
    print("Installing into .venv and compiling; this takes a minute or two.", file=sys.stderr)
    if f"version = {platform.python_version()}\n" not in _text_of(VENV / "pyvenv.cfg"):
        venv.create(VENV, clear=True, with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "-e", ".[test]"], cwd=ROOT):
        sys.exit("The installation failed. It needs Python 3.14 or later and a C compiler.")
    stamp.write_text(digest)


if __name__ == "__main__":
    install()
    if sys.argv[1:2] == ["bench"]:
        sys.exit(subprocess.call([PYTHON, "-m", "benchmarks", *sys.argv[2:]], cwd=ROOT))
    if sys.argv[1:2] == ["reproduce"]:
        subprocess.check_call([PYTHON, "-m", "pip", "install", "--quiet", "torch>=2.16"])
        sys.exit(
            subprocess.call([PYTHON, ROOT / "examples/reproduce/everything.py", *sys.argv[2:]])
        )
    if sys.argv[1:2] == ["test"]:
        two_at_once = ["--numprocesses=2", "--dist=loadfile"]
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # Or the two compete for every core.
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *two_at_once, *sys.argv[2:]], cwd=ROOT))
    sys.exit(subprocess.call([PYTHON, "-m", "adaerror_surprise", *sys.argv[1:]]))
