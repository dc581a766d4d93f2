"""What the doctests need."""

from importlib.util import find_spec

import pytest

# Looking for doctests imports a module, so leave out those whose extra is not installed.
_NEEDED_BY = {
    "torch": [
        "neural.py",
        "baselines/bivae_learner.py",
        "cold_start/network.py",
        "cold_start/path.py",
    ],
    "cupy": ["engine/cuda.py", "kernels/cuda.py"],
    "matplotlib": ["plots.py"],
    "distributed": ["cluster"],
}

collect_ignore = [
    f"adaerror_surprise/{module}"
    for package, modules in _NEEDED_BY.items()
    if find_spec(package) is None
    for module in modules
]


@pytest.fixture(autouse=True)
def _names_in_the_examples(request, doctest_namespace):
    """The reference says what `model` is in the examples of the estimators' methods."""
    if request.node.name.startswith("adaerror_surprise.estimators."):
        from adaerror_surprise import AdaErrorSVD, load, synthetic_ratings

        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        model = AdaErrorSVD(random_state=0).fit(synthetic_ratings(5_000, 200, 100))
        doctest_namespace.update(AdaErrorSVD=AdaErrorSVD, load=load, model=model)
