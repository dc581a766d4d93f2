#!/usr/bin/env bash
# Build the kernels another way, in a copy, and run their tests.
# check_kernels.sh clang|sanitize|avx512|arm
# Run it in an environment with the `test` extra, Cython and setuptools. On Debian, "clang" needs
# clang, "avx512" libsimde-dev, and "arm" gcc-aarch64-linux-gnu, mmdebstrap and qemu-user, and
# Debian's Python version.
set -euo pipefail
root=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git -C "$root" ls-files -z | tar -C "$root" --null -T - -c | tar -C "$work" -x
cd "$work"
tests=(-m pytest -q tests/test_{kernels,tables,shortlist,rules,training,ranking_baselines,rating_baselines}.py -k "not BiVAE")

case "${1:-}" in
  clang)
    CC=clang LDSHARED="clang -shared" python setup.py --quiet build_ext --inplace
    python "${tests[@]}"
    ;;
  sanitize)
    flags="-fsanitize=address,undefined -fno-sanitize-recover=all"
    CFLAGS=$flags LDFLAGS=$flags python setup.py --quiet build_ext --inplace
    # Python itself is not instrumented, and never frees some memory.
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
      ASAN_OPTIONS=detect_leaks=0 python "${tests[@]}" --capture=sys tests/test_{svd,topn,serving,baskets,features}.py
    ;;
  avx512)  # SIMDe emulates the instructions, and the result takes the place of the AVX2 module.
    sed -i -e 's|<immintrin.h>|<simde/x86/avx512.h>|' -e 's|defined(__AVX512F__)|defined(__AVX2__)|' \
      adaerror_surprise/kernels/vector.h
    sed -i 's/"-mavx512f", //' setup.py
    CFLAGS="-DSIMDE_ENABLE_NATIVE_ALIASES -w" python setup.py --quiet build_ext --inplace
    python "${tests[@]}" tests/test_lassonet.py
    ;;
  arm)
    version=$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    mmdebstrap --quiet --variant=extract --arch=arm64 --include=python3,libpython3-dev,libstdc++6 \
      "$(. /etc/os-release && echo "$VERSION_CODENAME")" arm
    mapfile -t needs < <(python -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")')
    pip install --quiet --target arm/packages --only-binary=:all: --platform manylinux_2_28_aarch64 \
      --platform manylinux2014_aarch64 "${needs[@]}" hypothesis pytest
    python setup.py --quiet --version  # Cython writes the C files.
    for module in adaerror_surprise/kernels/*.pyx; do
      [[ $module == */avx* ]] && continue
      aarch64-linux-gnu-gcc -shared -fPIC -O3 -fno-math-errno -fno-trapping-math -w \
        -I adaerror_surprise/kernels -I "arm/usr/include/python$version" -idirafter arm/usr/include \
        "build/${module%.pyx}.c" -o "${module%.pyx}.so"
    done
    PYTHONHOME=$work/arm/usr PYTHONPATH=arm/packages LD_LIBRARY_PATH=$work/arm/usr/lib/aarch64-linux-gnu:$work/arm/lib/aarch64-linux-gnu \
      qemu-aarch64 -cpu cortex-a72 -L arm "arm/usr/bin/python$version" "${tests[@]:0:3}" \
      tests/test_{kernels,tables,shortlist,ranking_baselines}.py -k "not (BiVAE or invented or pytorch or defaults)"  # No subprocesses.
    ;;
  *)
    echo "Give clang, sanitize, avx512 or arm." >&2
    exit 2
    ;;
esac
