"""Bayesian personalised ranking, with uniform or adaptive negatives."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from .. import kernels
from ..engine.adjacency import Adjacency
from ..engine.learner import FixedEpochs, Record
from ..estimators.attributes import Fitted
from ..kernels import sampling
from ..learners.fit import Fit
from ..models import Factors, Part
from ..parameters import choice, count, number, rank
from .method import RankingMethod, WithEpochs

_RANK_SHARE = 0.25
_ENTRIES_PER_BLOCK, _LEAST_POOL, _MOST_GROUPS = 25_000, 100, 8

Adaptive = tuple[np.ndarray, np.ndarray, np.ndarray, float]


@dataclass(eq=False, repr=False)
class BPR(RankingMethod, WithEpochs):
    """Bayesian personalised ranking (Rendle, Freudenthaler, Gantner and Schmidt-Thieme 2009).

    An epoch sets each positive (u, i) against a random item j that the user lacks. With
    g = σ(−p·(q_i − q_j)), η = `lr_all` and μ = `reg_all`::

        p += η (g (q_i − q_j) − μ p)      q_i += η (g p − μ q_i)      q_j += η (−g p − μ q_j)

    So that threads share no row, each epoch deals the items into a few random groups, and j comes
    from i's group.

    Parameters
    ----------
    n_factors, n_epochs : int
    lr_all, reg_all : float
    biased : bool
        Give items a bias. It is the last column of `qi`, and that of `pu` is 1.
    """

    _OFFERS = ("neighbours",)

    pu, qi = Fitted(Factors, "pu"), Fitted(Factors, "qi")

    n_factors: int = rank(127)
    n_epochs: int = count(100, 0)
    lr_all: float = number(0.025)
    reg_all: float = number(0.008)
    _: KW_ONLY
    biased: bool = choice(True, False)

    def _learn(self, fit: Fit) -> None:
        fit.train(_Learner(self, fit, self._positives(fit) > 0))

    def _sampler(self, pu: np.ndarray, qi: np.ndarray, n_items: int) -> Adaptive | None:
        """Return `draw_triples`' `adaptive`, given the factors of the users and of a pool."""
        return None


@dataclass(eq=False, repr=False)
class AoBPR(BPR):
    """BPR with adaptive oversampling of negatives (Rendle and Freudenthaler 2014).

    A factor f is drawn in proportion to abs(p_f) times its deviation over the items, and a rank r
    in proportion to exp(−r / `rank_scale`). The negative is the item of that rank by factor f: from
    the top if p_f > 0, otherwise from the bottom. Ranks are taken within `BPR`'s groups of items,
    afresh for each group of users.

    Parameters
    ----------
    n_factors, n_epochs, lr_all, reg_all, biased
        As in `BPR`.
    rank_scale : float, optional
        The mean rank in the whole catalogue. By default it is a quarter of the items.
    """

    _: KW_ONLY
    rank_scale: float | None = number(None, 1e-3, 1e12)

    def _sampler(self, pu: np.ndarray, qi: np.ndarray, n_items: int) -> Adaptive | None:
        share = _RANK_SHARE if self.rank_scale is None else self.rank_scale / n_items
        falling = np.negative(qi[:, : self.n_factors + self.biased].T, order="C")
        orders = np.argsort(falling, axis=1).astype(np.int32)
        return pu, orders, falling.std(axis=1), share * len(qi)


class _Learner(FixedEpochs[list[Part]]):
    runaway_loss = 100.0

    def __init__(self, model: BPR, fit: Fit, likes: np.ndarray) -> None:
        super().__init__(model.n_epochs)
        self._model, self._rng, self._threads, rng = model, fit.rng, fit.threads, fit.rng
        users, items, shape = fit.data.user_codes[likes], fit.data.item_codes[likes], fit.data.shape
        shuffled = rng.permutation(len(users))
        self._liked = Adjacency(users[shuffled], items[shuffled], shape[0])
        most = min((len(users) / _ENTRIES_PER_BLOCK) ** 0.5, shape[1] / _LEAST_POOL, _MOST_GROUPS)
        self._n_groups = max(int(most) // 2 * 2, 1)
        k = model.n_factors
        self._pu, self._qi = (kernels.padded_zeros(n, k + model.biased) for n in shape)
        for factors in (self._pu, self._qi):
            factors[:, :k] = rng.uniform(-0.5 / k, 0.5 / k, (len(factors), k))
        self._pu[:, k : k + model.biased] = 1

    def final_epoch(self, share_done: float) -> Record:
        model, rng, n, liked = self._model, self._rng, self._n_groups, self._liked
        cuts = np.searchsorted(liked.indptr, liked.indptr[-1] * np.arange(1, n) / n)
        users = np.arange(len(self._pu), dtype=np.int32)
        user_groups = [rng.permutation(group) for group in np.split(users, cuts)]
        pools = np.array_split(rng.permutation(len(self._qi)).astype(np.int32), n)
        places = [np.full(len(self._qi), len(pool), np.int32) for pool in pools]
        for pool, place in zip(pools, places, strict=True):
            place[pool] = np.arange(len(pool))
        # Apart in memory, lest one core's prefetcher take rows from the other.
        pool_factors = [kernels.padded(self._qi[pool]) for pool in pools]
        seeds, losses, sizes = rng.integers(2**63, size=(n, n)), np.zeros((n, n)), np.zeros((n, n))

        def run_block(block: tuple[int, int]) -> None:
            group, pool = block
            qi = pool_factors[pool]
            draw = (
                user_groups[group],
                places[pool],
                len(qi),
                int(seeds[block]),
                model._sampler(self._pu, qi, len(self._qi)),
            )
            triples = sampling.draw_triples(liked.indptr, liked.indices, *draw)
            step = model.n_factors, model.lr_all, model.reg_all, model.biased
            losses[block] = kernels.vectorised.step_triples(triples, self._pu, qi, *step)
            sizes[block] = len(triples)

        for shift in range(n):
            self._threads.each(run_block, [((pool + shift) % n, pool) for pool in range(n)])
        for pool, qi in zip(pools, pool_factors, strict=True):
            self._qi[pool] = qi
        return {"train_loss": losses.sum() / max(sizes.sum(), 1)}

    def fitted(self) -> list[Part]:
        width = self._model.n_factors + self._model.biased
        return [Factors(self._pu[:, :width].copy(), self._qi[:, :width].copy())]
