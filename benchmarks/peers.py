"""Other libraries' versions of the baselines. Each fits at the settings of one of our models."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from adaerror_surprise import Ratings

from .als import fit_als, positives

Scores = Callable[[], np.ndarray]  # Users × items, worked out after the clock has stopped.


def cornac_data(train: Ratings, binary: bool = True) -> Any:
    from cornac.data import Dataset

    users, items = ({n: n for n in range(count)} for count in train.shape)
    rows = train.user_codes, train.item_codes, np.ones(len(train)) if binary else train.values
    return Dataset(*train.shape, users, items, rows, seed=0)


def implicit_als(ours: Any, train: Ratings) -> Scores:
    model = fit_als(
        positives(train),
        factors=ours.n_factors,
        iterations=ours.n_epochs,
        alpha=1 + ours.alpha,  # Its confidence is alpha, where ours is 1 + alpha.
        regularization=ours.reg_all,
    )
    return lambda: model.user_factors @ model.item_factors.T


def implicit_bpr(ours: Any, train: Ratings) -> Scores:
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    model = BayesianPersonalizedRanking(
        ours.n_factors, ours.lr_all, ours.reg_all, iterations=ours.n_epochs, random_state=0
    )
    model.fit(positives(train), show_progress=False)
    return lambda: model.user_factors @ model.item_factors.T


def cornac_bpr(ours: Any, train: Ratings) -> Scores:
    from cornac.models import BPR

    model = BPR(  # A seed would hold it to one thread.
        k=ours.n_factors, max_iter=ours.n_epochs, learning_rate=ours.lr_all, lambda_reg=ours.reg_all
    ).fit(cornac_data(train))
    return lambda: model.u_factors @ model.i_factors.T + model.i_biases


def irspack_slim(ours: Any, train: Ratings) -> Scores:
    from irspack import SLIMRecommender

    total = ours.l1 + ours.l2
    model = SLIMRecommender(
        positives(train), total / train.n_users, ours.l1 / total, n_iter=ours.max_iter, tol=ours.tol
    ).learn()
    return lambda: model.get_score_block(0, train.n_users)


def irspack_ease(ours: Any, train: Ratings) -> Scores:
    from irspack import DenseSLIMRecommender

    model = DenseSLIMRecommender(positives(train), ours.l2).learn()
    return lambda: model.get_score_block(0, train.n_users)


def cornac_bivae(ours: Any, train: Ratings) -> Scores:
    from cornac.models import BiVAECF

    model = BiVAECF(
        k=ours.n_factors,
        encoder_structure=list(ours.hidden_layer_sizes),
        n_epochs=ours.n_epochs,
        batch_size=ours.batch_size,
        learning_rate=ours.lr_all,
        seed=0,
    ).fit(cornac_data(train))
    return lambda: (model.bivae.mu_theta @ model.bivae.mu_beta.T).numpy()


def cornac_knn(ours: Any, train: Ratings, test: Ratings) -> Callable[[], np.ndarray]:
    from cornac.models import ItemKNN

    model = ItemKNN(k=ours.k, verbose=False).fit(cornac_data(train, binary=False))
    pairs = np.transpose(test.codes_in(train)).tolist()
    return lambda: np.array([model.score(*p) if min(p) >= 0 else train.mean for p in pairs])


def myfm_estimates(train: Ratings, test: Ratings, rank: int, n_sweeps: int = 200) -> Any:
    """Fit, and return a function that gives the estimates for the test rows."""
    import myfm

    def one_hot(data: Ratings) -> csr_matrix:
        # An unknown id has the code -1, and so the first column of its side.
        users, items = np.add(data.codes_in(train), [[1], [2 + train.n_users]])
        columns, starts = np.c_[users, items].ravel(), np.arange(0, 2 * len(data) + 1, 2)
        return csr_matrix((np.ones(len(columns)), columns, starts), (len(data), sum(groups)))

    groups = [train.n_users + 1, train.n_items + 1]
    model = myfm.MyFMRegressor(rank=rank, random_seed=0)
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stderr(nowhere):
        model.fit(
            one_hot(train),
            train.values,
            n_iter=n_sweeps,
            n_kept_samples=n_sweeps - 10,
            group_shapes=groups,
        )
    return lambda: model.predict(one_hot(test))
