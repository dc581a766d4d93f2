"""The parameters of the top-N learners. `AdaErrorTopN` documents them."""

from dataclasses import KW_ONLY, dataclass

from ...checks import Seed
from ...parameters import choice, count, number, parameter, rank
from ..settings import HUGE, SgdSettings

LOSSES = ("squared", "exponential", "logistic", "hinge")
TIMELESS_SIGNALS = ("factors", "popularity", "neighbours", "content")
SIGNALS = (*TIMELESS_SIGNALS, "trend", "sequence", "repeats", "baskets")


def _check_signals(name: str, value: object) -> None:
    names = [value] if isinstance(value, str) else value
    is_named = isinstance(names, list | tuple) and names and all(map(SIGNALS.__contains__, names))
    if not (is_named or (isinstance(value, str) and value == "auto")):
        raise ValueError(f"{name} must be 'auto', or one or a list of {SIGNALS}, not {value!r}.")


@dataclass(eq=False, repr=False)
class TopNSettings(SgdSettings):
    n_factors: int = rank(128)
    n_epochs: int | None = count(None, 0)
    _: KW_ONLY
    signals: str | tuple[str, ...] | list[str] = parameter("auto", _check_signals)
    horizon: str = choice("period", "next")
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

    @property
    def allowed_signals(self) -> set[str]:
        if self.signals == "auto":
            return {"factors"} if self.all_cells else set(SIGNALS)
        return {self.signals} if isinstance(self.signals, str) else set(self.signals)

    @property
    def blends(self) -> bool:
        return self.allowed_signals != {"factors"}
