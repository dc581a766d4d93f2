"""Leave out the modules whose extra is not installed: looking for doctests would import them."""

from importlib.util import find_spec

_NEEDED_BY = {
    "torch": [
        "neural.py",
        "baselines/bivae_learner.py",
        "cold_start/network.py",
        "cold_start/path.py",
    ],
    "matplotlib": ["plots.py"],
    "distributed": ["cluster"],
}

collect_ignore = [
    f"adaerror_surprise/{module}"
    for package, modules in _NEEDED_BY.items()
    if find_spec(package) is None
    for module in modules
]
