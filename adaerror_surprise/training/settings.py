"""The parameters of the SGD rating models. `AdaErrorSVD` documents them."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ..checks import Seed, check_choice, check_count, check_n_jobs, check_number
from .driver import Record

MOST_FACTORS = 10_000
PARTS = ("bu", "bi", "pu", "qi")


@dataclass(eq=False, repr=False)
class RatingSettings:
    # Surprise's SVD, in its order.
    n_factors: int = 64
    n_epochs: int | None = None
    biased: bool = True
    init_mean: float = 0
    init_std_dev: float | None = None
    lr_all: float | None = None
    reg_all: float | None = None
    lr_bu: float | None = None
    lr_bi: float | None = None
    lr_pu: float | None = None
    lr_qi: float | None = None
    reg_bu: float | None = None
    reg_bi: float | None = None
    reg_pu: float | None = None
    reg_qi: float | None = None
    random_state: Seed = None
    verbose: bool = False
    _: KW_ONLY
    ada_lambda: float | None = None
    ada_beta: float = 0
    ada_epsilon: float | None = None
    priors: bool = True
    baseline_start: bool = True
    shuffle: bool = True
    early_stopping: bool | None = None
    validation_fraction: float | None = None
    n_iter_no_change: int | None = None
    final_epochs: int | None = None
    tol: float | None = None
    callback: Callable[[Any, Record], object] | None = None
    n_jobs: int | None = None

    def _given(self, kind: str, part: str, otherwise: Any = None) -> Any:
        """Return the user's "lr" or "reg" for one of PARTS, if there is one."""
        values = getattr(self, f"{kind}_{part}"), getattr(self, f"{kind}_all")
        return next((value for value in values if value is not None), otherwise)

    def _check_settings(self) -> None:
        counts = {"n_epochs": 0, "final_epochs": 0, "n_iter_no_change": 1}
        for name, least in counts.items():
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        check_count("n_factors", self.n_factors, 0, MOST_FACTORS)
        rates = [f"{kind}_{part}" for kind in ("lr", "reg") for part in ("all", *PARTS)]
        for name in (*rates, "init_std_dev", "ada_lambda", "tol"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))
        check_number("init_mean", self.init_mean, -1e30)
        check_number("ada_beta", self.ada_beta)
        if self.ada_epsilon is not None:
            check_number("ada_epsilon", self.ada_epsilon, 1e-30)
        if self.validation_fraction is not None:
            check_number("validation_fraction", self.validation_fraction, 0, 0.5)
        for name in ("biased", "priors", "baseline_start", "shuffle"):
            check_choice(name, getattr(self, name), (True, False))
        check_choice("early_stopping", self.early_stopping, (None, True, False))
        check_n_jobs(self.n_jobs)
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function, not {self.callback!r}.")
        if self.lr_all is not None and self.ada_lambda is not None:
            raise ValueError("lr_all and ada_lambda both set the first step: give only one.")
        if self.early_stopping and self.validation_fraction == 0:
            raise ValueError("early_stopping needs a validation_fraction above 0.")
        if None not in (self.n_epochs, self.final_epochs):
            check_count("final_epochs", self.final_epochs, 0, self.n_epochs or 0)
