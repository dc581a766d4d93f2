"""AdaErrorSVD's default accuracy beside its peers'."""

from functools import partial
from pathlib import Path

from surprise import SVD, BaselineOnly, SVDpp, get_dataset_dir

from adaerror_surprise import AdaErrorSVD, Ratings

from .common import SEEDS, available, errors, header, in_parallel, load, rmse, row, split
from .peers import myfm_estimates

OTHERS = ["filmtrust", "movietweetings", "ml-latest-small", "insteval", "bfi"]


def score(name: str, seed: int) -> list[float]:
    train, test = split(load(name), seed)
    scores = [*errors(AdaErrorSVD(random_state=seed), train, test)]
    scores += errors(SVD(random_state=seed), train, test)
    scores.append(errors(BaselineOnly(verbose=False), train, test)[0])
    if name in OTHERS:
        scores.append(errors(SVDpp(cache_ratings=True, random_state=seed), train, test)[0])
        scores.append(rmse(myfm_estimates(train, test, rank=16)(), train, test))
    return scores


def main() -> None:
    header("Data", "AdaErrorSVD", "its MAE", "SVD", "its MAE", "BaselineOnly", "SVDpp", "myFM")
    for name in available(["ml-1m", "ml-100k", *OTHERS]):
        means = in_parallel(partial(score, name), SEEDS).mean(axis=0)
        row(name, *means, *[""] * (7 - len(means)))
    folder = Path(get_dataset_dir(), "ml-100k/ml-100k")
    u1 = [Ratings.from_file(folder / f"u1.{part}") for part in ("base", "test")]
    ours, theirs = (errors(model(random_state=0), *u1) for model in (AdaErrorSVD, SVD))
    row("ml-100k, u1 split", *ours, *theirs, errors(BaselineOnly(verbose=False), *u1)[0], "", "")
