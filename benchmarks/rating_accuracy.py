"""AdaErrorSVD's default accuracy beside its peers'."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from surprise import SVD, BaselineOnly, SVDpp, get_dataset_dir

from adaerror_surprise import AdaErrorSVD, Ratings

from .common import SEEDS, available, errors, header, in_parallel, load, row, split

OTHERS = ["filmtrust", "movietweetings", "ml-latest-small", "insteval", "bfi"]


def myfm_rmse(train: Ratings, test: Ratings) -> float:
    import myfm

    def one_hot(data: Ratings) -> csr_matrix:
        # An unknown id has the code -1, and so the first column of its side.
        users, items = np.add(data.codes_in(train), [[1], [2 + train.n_users]])
        columns, starts = np.c_[users, items].ravel(), np.arange(0, 2 * len(data) + 1, 2)
        return csr_matrix((np.ones(len(columns)), columns, starts), (len(data), sum(groups)))

    groups = [train.n_users + 1, train.n_items + 1]
    model = myfm.MyFMRegressor(rank=16, random_seed=0)
    model.fit(one_hot(train), train.values, n_iter=200, n_kept_samples=190, group_shapes=groups)
    estimates = model.predict(one_hot(test)).clip(*train.rating_scale)
    return float(np.sqrt(np.mean((estimates - test.values) ** 2)))


def score(name: str, seed: int) -> list[float]:
    train, test = split(load(name), seed)
    scores = [*errors(AdaErrorSVD(random_state=seed), train, test)]
    scores += errors(SVD(random_state=seed), train, test)
    scores.append(errors(BaselineOnly(verbose=False), train, test)[0])
    if name in OTHERS:
        scores.append(errors(SVDpp(cache_ratings=True, random_state=seed), train, test)[0])
        scores.append(myfm_rmse(train, test))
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
