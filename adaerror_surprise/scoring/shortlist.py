"""Exact lists from a factor model, without scoring most items.

Factors have most of their length along a few leading axes. A score is at most the bias, plus the
product along those axes, plus the product of the two lengths that are left. That bound is cheap,
and only an item whose bound beats the last of the list so far is scored. The likeliest items come
first, in tiles, and a tile is skipped whole if its largest bias and length fall short.

A blend's sparse terms touch few items. Those are taken first, by the plainer bound of the two whole
lengths, and fill the list with scores that few of the others can reach.
"""

from typing import Self

import numpy as np

from .. import kernels
from .limits import NO_LIMITS, ItemSets, Limits
from .scorers import FactorForm

_SAMPLE, _TILES_AT_ONCE = 2048, 64
_SLACK = 1.2  # How far a typical bound may lie above its score, in deviations of the scores.
_SLACK_WITH_TERMS = 2.5  # They lift the last of the list well above the factors' scores.
_MOST_TOUCHES = 2  # Terms that touch each item more often than this leave nothing to skip.
_ROUNDING = 1e-4  # Bounds are raised by this share, which is more than float32 can lose.
_TINY = 1e-36  # Added to squares: they cannot underflow, and a bound is always above its score.
_LONGEST = 1e15  # The product of two such lengths is still finite.
# With fewer users or items for each factor, or a longer list, plain scoring is faster.
_ROWS_PER_FACTOR, _FEWEST_ROWS, _ITEMS_PER_PLACE = 8, 512, 64
_LARGE = 250_000  # Up to this many items it is also faster than bounds that need every axis.
_MOST_AXES = 0.85  # Beyond this share, the rest cost less than the scores that they would spare.


class Shortlist:
    """The items of a `FactorForm`, arranged for the kernel."""

    def __init__(self, form: FactorForm, users: np.ndarray, allowed: np.ndarray) -> None:
        self._form, self.qi = form, np.ascontiguousarray(form.qi, np.float32)
        if form.item_scales is not None:
            self.qi = self.qi * form.item_scales[:, None]
        # Without factors a bound is exact, so in the items' own order the ties can be skipped.
        self._rounding = _ROUNDING if self.qi.any() else 0.0
        self._lengths = np.full(len(self.qi), np.nan, np.float32)  # No bound lets a NaN through.
        self._lengths[allowed] = _lengths(self.qi)[allowed] * (1 + _ROUNDING)
        self.biases = np.zeros(len(self.qi), np.float32)
        self.biases[:] = 0 if form.bi is None else form.bi
        sample, terms = form.of_users(users[:: 1 + len(users) // _SAMPLE])
        self._touches = sum(term.typical_cost() for term in terms) / len(self.qi)
        promise = self.biases + self._lengths * (_lengths(sample).mean() / 2)
        self.order = allowed[
            np.argsort(-promise[allowed], kind=None if self._rounding else "stable")
        ].astype(np.int32)
        # The early items are looked at most, but may all be of one kind.
        some = self.order[(np.linspace(0, 1, _SAMPLE, False) ** 2 * len(allowed)).astype(int)]
        slack = _SLACK_WITH_TERMS if terms else _SLACK
        self._axes = _leading_axes(sample, self.qi[some], self.biases[some].var(), slack)

    @classmethod
    def if_faster(
        cls, form: FactorForm | None, users: np.ndarray, n: int, excluded: np.ndarray | None
    ) -> Self | None:
        if form is None or n == 0:
            return None
        n_items, k = form.qi.shape
        fewest = max(_ROWS_PER_FACTOR * k, _FEWEST_ROWS)
        if k == 0 or min(len(users), n_items) < fewest or n * _ITEMS_PER_PLACE > n_items:
            return None
        allowed = np.arange(n_items) if excluded is None else np.flatnonzero(~excluded)
        pu = form.pu[users.min() : users.max() + 1]
        parts = (part for part in (pu, form.qi, form.bi) if part is not None)
        is_tame = all(-_LONGEST / k < part.min() <= part.max() < _LONGEST / k for part in parts)
        if not (is_tame and len(allowed)):
            return None
        shortlist = cls(form, users, allowed)
        if shortlist._touches > _MOST_TOUCHES:
            return None
        return shortlist.arrange() if n_items > _LARGE or shortlist._axes.shape[1] < k else None

    def arrange(self) -> Self:
        """Set `tiles`, by [tile, feature, item], and `peaks`, each tile's most bias and length."""
        size, width = kernels.vectorised.TILE_ITEMS, self._axes.shape[1] + 2
        tiles = np.empty((-(-len(self.order) // size), width, size), np.float32)
        peaks = np.empty((len(tiles), 2), np.float32)
        for first in range(0, len(tiles), _TILES_AT_ONCE):
            part = slice(first, first + _TILES_AT_ONCE)
            items = self.order[part.start * size : part.stop * size]
            features = np.zeros((len(tiles[part]) * size, width), np.float32)
            features[: len(items)], biases = self._features(self.qi[items]), self.biases[items]
            peaks[part, 1] = features[:, 0].reshape(-1, size).max(axis=1)
            features[:, 0] = -np.inf  # No bound lets the padding of the last tile through.
            features[: len(items), 0] = biases + self._rounding * np.abs(biases)
            tiles[part] = features.reshape(-1, size, width).swapaxes(1, 2)
        peaks[:, 0] = tiles[:, 0].max(axis=1)
        self.tiles, self.peaks = tiles, peaks
        return self

    def _features(self, rows: np.ndarray) -> np.ndarray:
        """Return each row's length, the length that the axes leave, and its place along them."""
        squares, heads = np.vecdot(rows, rows) * (1 + _ROUNDING) + _TINY, rows @ self._axes
        rest = np.maximum(squares - np.vecdot(heads, heads), 0)
        return np.column_stack([np.sqrt(squares), np.sqrt(rest), heads])

    def best(
        self, users: np.ndarray, n: int, seen: ItemSets, limits: Limits = NO_LIMITS
    ) -> tuple[np.ndarray, np.ndarray]:
        pu, terms = self._form.of_users(users)
        best, scores = np.empty((len(users), n), np.int32), np.empty((len(users), n), np.float32)
        features = np.ascontiguousarray(self._features(pu))
        catalogue = self.qi, self.biases, self._lengths, self.order, self.tiles, self.peaks
        kernels.vectorised.list_within_bounds(
            catalogue, pu, features, seen, limits, terms, best, scores
        )
        return best, scores


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(rows, rows))


def _leading_axes(pu: np.ndarray, qi: np.ndarray, bias_variance: float, slack: float) -> np.ndarray:
    """Return as few orthogonal axes as keep the bounds tight."""
    moments = [(rows.T @ rows).astype(float) / len(rows) for rows in (pu, qi)]
    axes = np.linalg.eigh(sum(each / (np.trace(each) or 1) for each in moments))[1]
    of_users, of_items = (np.vecdot(axes.T @ each, axes.T).clip(0) for each in moments)
    slacks = np.sqrt(np.cumsum(of_users) * np.cumsum(of_items))
    deviation = np.sqrt(of_users @ of_items + bias_variance)
    spared = int(np.searchsorted(slacks, slack * deviation))
    return axes[:, spared if spared >= (1 - _MOST_AXES) * len(axes) else 0 :].astype(np.float32)
