"""The parameters of the rating learner. `AdaErrorSVD` documents them."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from ...checks import MOST_FACTORS, Seed
from ...parameters import choice, count, number
from ..settings import HUGE, SgdSettings

SIDE_PARTS = (("pu", "bu"), ("qi", "bi"))


@dataclass(eq=False, repr=False)
class RatingSettings(SgdSettings):
    # Surprise's SVD, in its order.
    n_factors: int = count(64, 0, MOST_FACTORS)
    n_epochs: int | None = count(None, 0)
    biased: bool = choice(True, False)
    init_mean: float = number(0, -HUGE, HUGE)
    init_std_dev: float | None = number(None, 0, HUGE)
    lr_all: float | None = number(None, 0, HUGE)
    reg_all: float | None = number(None, 0, HUGE)
    lr_bu: float | None = number(None, 0, HUGE)
    lr_bi: float | None = number(None, 0, HUGE)
    lr_pu: float | None = number(None, 0, HUGE)
    lr_qi: float | None = number(None, 0, HUGE)
    reg_bu: float | None = number(None, 0, HUGE)
    reg_bi: float | None = number(None, 0, HUGE)
    reg_pu: float | None = number(None, 0, HUGE)
    reg_qi: float | None = number(None, 0, HUGE)
    random_state: Seed = None
    verbose: bool = False
    _: KW_ONLY
    priors: bool = choice(True, False)
    baseline_start: bool = choice(True, False)
    shuffle: bool = choice(True, False)


def rating_settings(estimator: RatingSettings) -> RatingSettings:
    """Return an estimator's settings alone, without any model that it has."""
    return RatingSettings(**{f.name: getattr(estimator, f.name) for f in fields(RatingSettings)})


def given(settings: RatingSettings, kind: str, part: str, otherwise: Any = None) -> Any:
    """Return the user's "lr" or "reg" for "bu", "bi", "pu" or "qi", if there is one."""
    values = getattr(settings, f"{kind}_{part}"), getattr(settings, f"{kind}_all")
    return next((value for value in values if value is not None), otherwise)
