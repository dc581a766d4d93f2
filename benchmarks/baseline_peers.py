"""The baselines beside other libraries' at the same settings, on one split of MovieLens 1M."""

from functools import partial

from adaerror_surprise import Ratings
from adaerror_surprise.baselines import BPMF, BPR, EASE, SLIM, WRMF, BiVAECF, ItemKNN
from adaerror_surprise.metrics import evaluate, ndcg_at

from . import peers
from .common import header, load, rmse, row, split, timed, with_scores

RANKERS = [
    (WRMF(128, 15, 40, alpha=1), [peers.implicit_als]),
    (BPR(120, 100, 0.02, 0.005), [peers.cornac_bpr, peers.implicit_bpr]),
    (SLIM(1, 500), [peers.irspack_slim]),
    (EASE(800), [peers.irspack_ease]),
    (BiVAECF(30, 50, batch_size=64), [peers.cornac_bivae]),
]
SWEEPS = (100, 200, 300)


def report(
    model: object, ours: float, time: float, peer: str, theirs: float, peer_time: float
) -> None:
    times = f"{time:.2f} s", f"{peer_time:.2f} s", f"{peer_time / time:.1f}x"
    row(model, peer, ours, theirs, *times)


def rankers(train: Ratings, test: Ratings) -> None:
    import cornac  # noqa: F401  So that no import is timed.
    import irspack  # noqa: F401

    BiVAECF(n_epochs=1).fit(test)
    for model, fits in RANKERS:
        time = timed(partial(model.set_params(random_state=0).fit, train))[1]
        for fit in fits:
            scores, peer_time = timed(partial(fit, model, train))
            theirs = ndcg_at(with_scores(train, scores()), test)
            report(model, ndcg_at(model, test), time, fit.__name__, theirs, peer_time)


def raters(train: Ratings, test: Ratings) -> None:
    def score(model: object) -> float:
        return evaluate(model, test, "rmse")["rmse"]

    knn, time = timed(partial(ItemKNN(20, similarity="cosine").fit, train))
    estimates, peer_time = timed(partial(peers.cornac_knn, knn, train, test))
    report(knn, score(knn), time, "cornac_knn", rmse(estimates(), train, test), peer_time)

    estimates, peer_time = timed(partial(peers.myfm_estimates, train, test, rank=32))
    theirs = rmse(estimates(), train, test)
    for n_sweeps in SWEEPS:
        model, time = timed(
            partial(BPMF(32, n_sweeps, n_draws=n_sweeps, random_state=0).fit, train)
        )
        report(model, score(model), time, "myfm, 200 sweeps", theirs, peer_time)


def main() -> None:
    parts = split(load("ml-1m"), 0)
    header("Ours", "Peer", "Our score", "Its score", "Our fit", "Its fit", "Ratio")
    rankers(*parts)
    raters(*parts)
