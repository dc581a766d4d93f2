"""LassoNet as a scikit-learn regressor and feature selector."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from ..checks import Seed, check_count, check_sizes, generator_from
from ..engine.backends import DEVICES
from ..parameters import check_parameters, choice, count, jobs, number, parameter
from ..threads import thread_count

MOST_WEIGHTS = 200_000_000


def _check_two_counts(name: str, value: Any) -> None:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"{name} must be a pair: for the dense fit, and for each λ.")
    for part in value:
        check_count(f"Each of {name}", part, 1)


def _check_rising(name: str, value: Any) -> None:
    values = np.asarray(value)
    is_list = values.ndim == 1 and values.dtype.kind in "iuf"
    if not (is_list and np.isfinite(values).all() and (np.diff(values, prepend=0) > 0).all()):
        raise ValueError(f"{name} must be a list of positive numbers that rise.")


@dataclass(eq=False, repr=False)
class LassoNet(SelectorMixin, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A network that selects its features (Lemhadri, Ruan, Abraham and Tibshirani 2021).

    Fitting needs the `neural` extra. The model is ``x @ Θ + g(x)`` for a ReLU network g, and it
    minimises the mean squared error plus λ Σ ‖Θ[j]‖ over the features j. None of j's weights in g
    may exceed M ‖Θ[j]‖, so a feature whose Θ[j] vanishes leaves the whole network, and here it
    leaves for good. `fit` trains a dense network by Adam, and then raises λ, by SGD with momentum,
    until no feature is left.

    Parameters
    ----------
    n_features_to_select : int, optional
        By default, the features at the λ with the least held-out error are selected.
    hidden_layer_sizes : sequence of int
    M : float
        0 makes the model a linear group lasso, and a large value frees the network.
    lambdas : sequence of float, optional
        By default λ starts where it has almost no effect, and grows by `path_multiplier`.
    path_multiplier, learning_rate, validation_fraction : float
    max_iter, n_iter_no_change : pairs of int
        The most epochs, and the patience: for the dense fit, and for each λ.
    tol : float
        An epoch makes progress if the held-out objective falls below this share of the best.
    standardize : bool
        Scale each feature to unit variance, and the targets together. Both are always centred.
    random_state, verbose, n_jobs
        The last digits of a result may depend on `n_jobs`.
    device : {"cpu", "cuda"}
        Where PyTorch runs the network. A GPU draws another start, and pays only for many rows.

    Attributes
    ----------
    feature_importances_ : array
        The λ at which each feature left, or infinity if it outlasted `lambdas`.
    ranking_ : array
        The features' indices, most important first. Of those that left together, the stronger lead.
    path_ : DataFrame
        For each step: lambda, valid_loss, n_features and n_epochs.
    n_iter_ : int
        The epochs of the whole path.
    lambda_ : float
        That of the network which `predict` uses: the best, or the first with few enough features.
    completed_ : array
        After a fit with missing values, X with those filled in at `lambda_`.
    """

    n_features_to_select: int | None = count(None)
    _: KW_ONLY
    hidden_layer_sizes: Sequence[int] = parameter((100,), check_sizes)
    M: float = number(10, 0, 1e6)
    lambdas: Sequence[float] | None = parameter(None, _check_rising)
    path_multiplier: float = number(1.02, 1.001, 100)
    learning_rate: float = number(1e-3, 1e-9)
    validation_fraction: float = number(0.1, 0, 0.5)
    max_iter: tuple[int, int] = parameter((1000, 100), _check_two_counts)
    n_iter_no_change: tuple[int, int] = parameter((100, 10), _check_two_counts)
    tol: float = number(0.99, 1e-9, 1)
    standardize: bool = choice(True, False)
    random_state: Seed = None
    verbose: bool = False
    n_jobs: int | None = jobs()
    device: str = choice(*DEVICES)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Run the path. Without `y` the network reconstructs X, in which NaN then means missing.

        Missing cells start at their row's mean, and take the network's outputs at each λ.
        """
        from ..neural import torch_threads
        from .path import Path

        check_parameters(self)
        rng, missing = generator_from(self.random_state), None
        if y is None:
            X = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan")
            if np.isnan(X).any():
                missing, X = np.isnan(X), _with_row_means(X)
            y = X
        else:
            X, y = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True)
        n_weights = X.shape[1] * (y[0].size + self.hidden_layer_sizes[0])
        if n_weights > MOST_WEIGHTS:
            raise ValueError(f"This needs {n_weights:,} weights; the limit is {MOST_WEIGHTS:,}.")

        self._x_mean, self._y_mean = X.mean(axis=0), y.mean(axis=0)
        deviations = X.std(axis=0) if self.standardize else np.ones(X.shape[1])
        self._x_scale = np.where(deviations > 1e-12 * np.abs(self._x_mean), deviations, 1)
        spread = (np.std(y - self._y_mean) or 1) if self.standardize else 1
        self._y_scale = self._x_scale if y is X else spread
        rows = rng.permutation(len(X))
        inputs = (X[rows] - self._x_mean) / self._x_scale
        targets = ((y[rows] - self._y_mean) / self._y_scale).reshape(len(X), -1)
        n_train = len(X) - int(self.validation_fraction * len(X))
        with torch_threads(thread_count(self.n_jobs)):
            path = Path(
                self, inputs, targets, n_train, None if missing is None else missing[rows], rng
            )
            filled = self._follow(path)
        if missing is not None:
            self.completed_ = np.where(
                missing, filled[rows.argsort()] * self._y_scale + self._y_mean, X
            )
        return self

    def _follow(self, path: Any) -> np.ndarray:
        """Record the path, keep the chosen network, and return the targets as they stood then."""
        n_features, wanted = self.n_features_in_, self.n_features_to_select
        importances, strengths = np.full(n_features, np.inf), np.zeros(n_features)
        records, best, self._features = [], np.inf, np.arange(n_features)
        with tqdm(total=n_features, unit="feature", disable=not self.verbose) as bar:
            for record in path.steps():
                records.append(record)
                alive = path.network.features
                gone = np.isinf(importances)
                gone[alive] = False
                importances[gone] = record["lambda"]
                strengths[alive] = path.network.skip.norm(dim=1).numpy(force=True)
                bar.update(gone.sum())
                if wanted is None:
                    is_chosen = record["valid_loss"] < best and (len(alive) > 0 or best == np.inf)
                else:
                    is_chosen = best == np.inf or len(self._features) > wanted
                if is_chosen:
                    best, self.lambda_, self._features = (
                        record["valid_loss"],
                        record["lambda"],
                        alive,
                    )
                    self._weights, targets = path.network.arrays(), path.targets.numpy(force=True)
        self._basis, self.path_ = path.basis, pd.DataFrame(records)
        self.feature_importances_, self.n_iter_ = importances, int(self.path_["n_epochs"].sum())
        self.ranking_ = np.lexsort((-strengths, -importances))
        self._n_selected = wanted or len(self._features)
        return targets

    def predict(self, X: Any) -> np.ndarray:
        """Return the outputs of the network at `lambda_`."""
        check_is_fitted(self, "path_")
        X = validate_data(self, X, dtype=float, reset=False)
        inputs = ((X - self._x_mean) / self._x_scale)[:, self._features]
        skip, first, biases, *layers = self._weights
        values = inputs @ first + biases
        for weights, biases in zip(layers[::2], layers[1::2], strict=True):
            values = np.maximum(values, 0) @ weights + biases
        values += inputs @ skip
        values = values if self._basis is None else values @ self._basis
        return values.reshape(len(X), *self._y_mean.shape) * self._y_scale + self._y_mean

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "path_")
        return self.ranking_.argsort() < self._n_selected

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def _with_row_means(X: np.ndarray) -> np.ndarray:
    observed = ~np.isnan(X)
    if not observed.any():
        raise ValueError("Every value of X is missing.")
    counts = observed.sum(axis=1, keepdims=True)
    means = np.nansum(X, axis=1, keepdims=True) / np.maximum(counts, 1)
    return np.where(observed, X, np.where(counts > 0, means, np.nanmean(X)))
