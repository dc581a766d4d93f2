"""The extensions and their compiler flags; all else is in pyproject.toml."""

import os
import platform
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("adaerror_surprise/kernels")

if sys.platform == "win32":
    COMMON = ["/O2"]
    X86 = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    # Without errno and traps to honour, sqrt and comparisons vectorise. No value changes.
    COMMON = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
    COMMON += ["-falign-loops=64", "-fno-tree-slp-vectorize"]  # Measured: 5% on the SGD loop.
    X86 = {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mavx2", "-mfma"]}

modules = {"baseline": [], "ordering": [], "objects": [], "picking": [], "sampling": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    modules.update(X86)

extensions = [
    Extension(
        f"adaerror_surprise.kernels.{name}",
        [(KERNELS / f"{name}.pyx").as_posix()],
        include_dirs=[KERNELS.as_posix()],
        depends=[header.as_posix() for header in KERNELS.glob("*.h")],
        extra_compile_args=COMMON + flags,
    )
    for name, flags in modules.items()
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
