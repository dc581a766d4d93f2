"""What a rating model asks of its data."""

import warnings

from ...data import Ratings

_SMALLEST_RANGE = 1e-12  # Squared errors below this would vanish in float32.


def check_ratings(data: Ratings) -> None:
    if not data.has_ratings:
        raise ValueError(
            "The data has no rating column. For clicks or purchases, use AdaErrorTopN."
        )
    lowest, highest = data.value_range
    if lowest == highest and len(data) != 1:
        warnings.warn(
            f"Every rating is {lowest:g}, so every prediction will be. For clicks or purchases, "
            "use AdaErrorTopN.",
            stacklevel=5,
        )
    elif 0 < highest - lowest < _SMALLEST_RANGE:
        raise ValueError(f"The ratings span less than {_SMALLEST_RANGE:g}. Scale them up.")
    if data.declared_scale not in (None, data.rating_scale):
        warnings.warn(
            f"The ratings run from {lowest:g} to {highest:g}, outside the rating scale "
            f"{data.declared_scale}. The scale was widened to {data.rating_scale}.",
            stacklevel=5,
        )
