"""How far a rating is likely to be from its estimate."""

from dataclasses import dataclass

import numpy as np

from .part import Part, array

_DOUBT = 8  # Tuned: imagined ratings of typical noise behind each user's, and item's, own.


def spread_features(places: np.ndarray, *totals: np.ndarray, typical_noise: float) -> np.ndarray:
    """Return them by pair and feature.

    `places` are the estimates less the mean, in the unit. `totals` are each side's, by pair.
    """
    columns = [np.ones(len(places)), places, places**2]
    for counts, noise in (side.T.clip(0) for side in totals):
        columns.append((1 + counts) ** -0.5)
        columns.append(np.log((noise / typical_noise + _DOUBT) / (counts + _DOUBT)))
    return np.column_stack(columns)


@dataclass(eq=False)
class Spread(Part):
    """The variance is unit² × exp(weights · `spread_features`)."""

    weights: np.ndarray = array(np.float64, 7)
    unit: float = array(np.float64)  # The ratings' own deviation.
    # Each one's number of ratings, and the sum of those ratings' AdaError accumulators.
    user_totals: np.ndarray = array(np.float32, "users", 2)
    item_totals: np.ndarray = array(np.float32, "items", 2)
    typical_noise: float = array(np.float64)
    of_unknown: np.ndarray = array(np.float64, 3)  # The deviation for a new item, user, and both.

    def deviations(self, users: np.ndarray, items: np.ndarray, centred: np.ndarray) -> np.ndarray:
        """Take codes, which may be UNKNOWN, and their clipped estimates less the mean."""
        totals = self.user_totals[users], self.item_totals[items]
        features = spread_features(centred / self.unit, *totals, typical_noise=self.typical_noise)
        kinds = 2 * ((users < 0) | (totals[0][:, 0] == 0)) + ((items < 0) | (totals[1][:, 0] == 0))
        of_known = self.unit * np.exp(features @ self.weights / 2)
        return np.where(kinds > 0, self.of_unknown[kinds - 1], of_known)

    def count(self, users: np.ndarray, items: np.ndarray, noise: np.ndarray, sign: int) -> None:
        """Add these ratings to the totals, or take them away."""
        for totals, codes in ((self.user_totals, users), (self.item_totals, items)):
            for column, amounts in zip(totals.T, (np.ones_like(noise), noise), strict=True):
                np.add.at(column, codes, sign * amounts)
