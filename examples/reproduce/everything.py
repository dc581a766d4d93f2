"""Run every script in this folder with the same arguments."""

import subprocess
import sys
from pathlib import Path

PATTERNS = ("figure_*.py", "table*.py", "theorem*.py", "corrupted*.py", "lassonet*.py")

if __name__ == "__main__":
    scripts = [s for pattern in PATTERNS for s in sorted(Path(__file__).parent.glob(pattern))]
    if {"-h", "--help"} & set(sys.argv):
        scripts = scripts[:1]
    failed = [s.name for s in scripts if subprocess.call([sys.executable, s, *sys.argv[1:]])]
    sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
