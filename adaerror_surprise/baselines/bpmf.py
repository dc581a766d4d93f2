"""Bayesian probabilistic matrix factorisation."""

from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from ..engine.learner import Record
from ..estimators.attributes import Fitted
from ..kernels import padded
from ..learners.fit import Fit
from ..models import Biases, Draws, Factors, Part
from ..parameters import count, number, rank
from .alternating import Alternating
from .method import RatingMethod, WithEpochs, fit_biases

_PRIOR_COUNT = 2  # β₀: the weight of the hyperprior's mean, in rows.
_TOLERANCE = 1e-2  # Of the slope at the last draw; a tighter one changes no RMSE.
_MOST_BYTES = 8e9


@dataclass(eq=False, repr=False)
class BPMF(RatingMethod, WithEpochs):
    """Bayesian probabilistic matrix factorisation (Salakhutdinov and Mnih 2008).

    Gibbs sampling, with a Normal–Wishart prior on the users' vectors and on the items'. Each vector
    holds a bias too. The estimate is the mean over the kept draws, which stand side by side in
    `pu` and `qi`.

    Parameters
    ----------
    n_factors : int
    n_epochs : int
        Sweeps of the sampler. The first fifth are not kept.
    n_draws : int
        The most draws to keep, evenly spaced. Each takes as much memory as a plain model.
    noise_std_dev : float, optional
        Of a rating around its true value; the paper's is 0.71. By default it is sampled too.
    """

    _OFFERS = ("neighbours",)

    pu, qi = Fitted(Factors, "pu"), Fitted(Factors, "qi")

    n_factors: int = rank(30, 1000)
    n_epochs: int = count(125)
    _: KW_ONLY
    n_draws: int = count(100)
    noise_std_dev: float | None = number(None, 1e-9)

    def _learn(self, fit: Fit) -> None:
        needed = 8 * sum(fit.data.shape) * (self.n_factors + 2) * min(self.n_draws, self.n_epochs)
        if needed > _MOST_BYTES:
            raise ValueError(
                f"Keeping the draws needs about {needed / 1e9:,.0f} GB of memory; the limit is "
                f"{_MOST_BYTES / 1e9:.0f}. Lower n_draws or n_factors."
            )
        fit.train(_Sampler(self, fit))

    def predict_std(self, users: Iterable[Hashable], items: Iterable[Hashable]) -> np.ndarray:
        """Say how unsure each estimate is.

        Parameters
        ----------
        users, items : sequences of raw ids, of one length

        Returns
        -------
        ndarray
            The deviation of each pair's rating: that of the draws, and the noise. For an unknown
            user or item it is the deviation around what is known of the baseline.
        """
        model = self.model_
        return model[Draws].deviations(model[Factors], model[Biases], *self._codes(users, items))


class _Sampler(Alternating):
    """A user is (factors, bias, 1) and an item (factors, 1, bias)."""

    loss_name = "train_rmse"

    def __init__(self, model: BPMF, fit: Fit) -> None:
        data, (biases, unit, _) = fit.data, fit_biases(fit)
        super().__init__(
            fit, (data.user_codes, data.item_codes), model.n_factors + 2, model.n_epochs
        )
        self._model, self._rngs, self._unit = model, fit.rng.spawn(2), unit
        self._targets = ((data.values - biases.level) / unit).astype(np.float32)
        self._entries = self._by_row(self._targets, np.ones_like(self._targets))
        self._fixed = (self.k - 1, self.k - 2)
        self._baseline = biases.bu / unit, biases.bi / unit
        for side, factors in enumerate(self.factors):
            factors[:, self._fixed[side]] = 1
            factors[:, self._fixed[1 - side]] = self._baseline[side]
        self._variance = ((model.noise_std_dev or unit) / unit) ** 2
        self._sweeps_left = model.n_epochs
        self._n_keepable = model.n_epochs - model.n_epochs // 5
        self._spacing = -(-self._n_keepable // model.n_draws)
        self._draws: list[tuple[np.ndarray, np.ndarray, float]] = []

    def final_epoch(self, share_done: float) -> Record:
        for side in (0, 1):
            self._draw_rows(side)
        error = float(np.square(self._targets - self.scores()).sum(dtype=float))
        if self._model.noise_std_dev is None:
            self._variance = (1 + error) / self._rngs[0].chisquare(1 + len(self._targets))
        self._sweeps_left -= 1
        if self._sweeps_left < self._n_keepable and self._sweeps_left % self._spacing == 0:
            self._draws.append(self._draw())
        return {"train_rmse": (error / len(self._targets)) ** 0.5 * self._unit}

    def _draw_rows(self, side: int) -> None:
        """Ridge regression of noisy targets towards a draw from the prior is a posterior draw."""
        rng, problems = self._rngs[side], self.problems[side]
        own, other = self.factors[side], self.factors[1 - side]
        free = np.delete(np.arange(self.k), self._fixed[side])
        mean, root = draw_prior(own[:, free].astype(float), rng)
        # In these coordinates the prior is standard normal.
        features = padded(other[:, free] @ root.astype(np.float32))
        inverse_root = np.linalg.inv(root).T.astype(np.float32)
        centres = padded(
            rng.standard_normal((len(own), len(free)), np.float32) + mean @ inverse_root
        )
        rows = padded(own[:, free] @ inverse_root)  # The last draw is a near start.
        targets, weights = self._entries[side]
        noisy = rng.standard_normal(len(targets), np.float32) * np.float32(self._variance**0.5)
        noisy += targets - other[:, self._fixed[side]].take(problems.indices)
        penalties = np.full(len(free), self._variance)
        problems.solve(
            (noisy, weights), features, penalties, centres, rows, self.threads, tolerance=_TOLERANCE
        )
        own[:, free] = rows[:, : len(free)] @ root.T.astype(np.float32)

    def _draw(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the factors, less the baseline's biases, which estimates add back."""
        users, items = self.current().sides
        users[:, -2] -= self._baseline[0]
        items[:, -1] -= self._baseline[1]
        return users, items, self._variance

    def fitted(self) -> list[Part]:
        users, items, variances = zip(*(self._draws or [self._draw()]), strict=True)
        unit, qi = self._unit, np.hstack(items)
        qi *= np.float32(unit / len(items))
        noise = unit * float(np.mean(variances)) ** 0.5
        return [Factors(np.hstack(users), qi), Draws(len(items), noise, unit)]


def draw_prior(rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw from the Normal–Wishart posterior: the rows' mean, and a root of their covariance."""
    from scipy.stats import invwishart  # It is slow to import.

    (n, k), centre = rows.shape, rows.mean(axis=0)
    scatter = np.eye(k) + (rows - centre).T @ (rows - centre)
    scatter += np.outer(centre, centre) * _PRIOR_COUNT * n / (_PRIOR_COUNT + n)
    root = np.linalg.cholesky(np.atleast_2d(invwishart.rvs(k + n, scatter, random_state=rng)))
    return (n * centre + (_PRIOR_COUNT + n) ** 0.5 * root @ rng.standard_normal(k)) / (
        _PRIOR_COUNT + n
    ), root
