"""The parameters of the SGD models. `AdaErrorSVD` documents them."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ..checks import (
    MOST_FACTORS,
    Seed,
    check_choice,
    check_count,
    check_function,
    check_n_jobs,
    check_number,
)
from .driver import Record
from .search import Stopping

PARTS = ("bu", "bi", "pu", "qi")
SIDE_PARTS = (("pu", "bu"), ("qi", "bi"))


@dataclass(eq=False, repr=False, kw_only=True)
class SgdSettings:
    """What rating and ranking models share."""

    ada_lambda: float | None = None
    ada_beta: float = 0
    ada_epsilon: float | None = None
    early_stopping: bool | None = None
    validation_fraction: float | None = None
    n_iter_no_change: int | None = None
    final_epochs: int | None = None
    tol: float | None = None
    callback: Callable[[Any, Record], object] | None = None
    n_jobs: int | None = None

    def _stops_early(self: Any) -> bool:
        return self.n_epochs is None if self.early_stopping is None else self.early_stopping

    def _total_epochs(self: Any, automatic: int) -> int:
        """Given final epochs count towards a given `n_epochs`, but add to an automatic one."""
        return automatic + (self.final_epochs or 0) if self.n_epochs is None else self.n_epochs

    def _stopping(
        self, total: int, automatic_final: int, patience: int | None = None, least: int = 0
    ) -> Stopping:
        n_final = automatic_final if self.final_epochs is None else self.final_epochs
        is_exact = patience is None or self.final_epochs is not None
        return Stopping(total - n_final, patience, least, self.tol, n_final * is_exact, n_final)

    def _check_settings(self: Any) -> None:
        """Also covers the parameters that every subclass declares, in its own order."""
        check_count("n_factors", self.n_factors, 0, MOST_FACTORS)
        for name, least in {"n_epochs": 0, "final_epochs": 0, "n_iter_no_change": 1}.items():
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        self._check_optional_numbers("lr_all", "reg_all", "init_std_dev", "ada_lambda", "tol")
        check_number("ada_beta", self.ada_beta)
        if self.ada_epsilon is not None:
            check_number("ada_epsilon", self.ada_epsilon, 1e-30)
        if self.validation_fraction is not None:
            check_number("validation_fraction", self.validation_fraction, 0, 0.5)
        check_choice("early_stopping", self.early_stopping, (None, True, False))
        check_n_jobs(self.n_jobs)
        if self.callback is not None:
            check_function("callback", self.callback)
        if self.lr_all is not None and self.ada_lambda is not None:
            raise ValueError("lr_all and ada_lambda both set the first step: give only one.")
        if self.early_stopping and self.validation_fraction == 0:
            raise ValueError("early_stopping needs a validation_fraction above 0.")
        if None not in (self.n_epochs, self.final_epochs):
            check_count("final_epochs", self.final_epochs, 0, self.n_epochs)

    def _check_optional_numbers(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))


@dataclass(eq=False, repr=False)
class RatingSettings(SgdSettings):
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
    priors: bool = True
    baseline_start: bool = True
    shuffle: bool = True

    def _given(self, kind: str, part: str, otherwise: Any = None) -> Any:
        """Return the user's "lr" or "reg" for one of PARTS, if there is one."""
        values = getattr(self, f"{kind}_{part}"), getattr(self, f"{kind}_all")
        return next((value for value in values if value is not None), otherwise)

    def _check_settings(self) -> None:
        super()._check_settings()
        self._check_optional_numbers(
            *(f"{kind}_{part}" for kind in ("lr", "reg") for part in PARTS)
        )
        check_number("init_mean", self.init_mean, -1e30)
        for name in ("biased", "priors", "baseline_start", "shuffle"):
            check_choice(name, getattr(self, name), (True, False))
