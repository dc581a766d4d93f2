"""The parameters of the top-N learners. `AdaErrorTopN` documents them."""

from dataclasses import KW_ONLY, dataclass

from ...checks import Seed
from ...parameters import choice, count, number, rank
from ..settings import HUGE, SgdSettings

LOSSES = ("squared", "exponential", "logistic", "hinge")


@dataclass(eq=False, repr=False)
class TopNSettings(SgdSettings):
    n_factors: int = rank(128)
    n_epochs: int | None = count(None, 0)
    _: KW_ONLY
    threshold: float | None = number(None, -HUGE, HUGE)
    counts: bool | None = choice(None, True, False)
    reg_all: float | None = number(None, 0, HUGE)
    lr_all: float | None = number(None, 0, HUGE)
    negative_weight: float | None = number(None, 1e-6, 1e6)
    all_cells: bool = choice(False, True)
    loss: str = choice(*LOSSES)
    optimizer: str = choice("adaerror", "sgd")
    init_std_dev: float | None = number(None, 0, HUGE)
    random_state: Seed = None
    verbose: bool = False
