#!/usr/bin/env bash
# Install the sdist, the wheel and the last commit, each into an empty environment, and use them.
set -euo pipefail
root=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "$root" source
python3 -m venv builder
builder/bin/pip install --quiet build twine
builder/bin/python -m build --outdir dist source >build.log
builder/bin/twine check --strict dist/*

for package in dist/*.whl dist/*.tar.gz "git+file://$root"; do
  echo "== $package"
  python3 -m venv --clear user
  user/bin/pip install --quiet --no-cache-dir "$package"
  test -f user/lib/*/site-packages/adaerror_surprise/py.typed
  test -f user/lib/*/site-packages/adaerror_surprise/kernels/baseline.pyi
  user/bin/adaerror compare
  user/bin/python source/examples/welcome_a_user.py
done
