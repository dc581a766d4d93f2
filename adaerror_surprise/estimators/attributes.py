"""An estimator's views of its fitted model."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from ..checks import not_fitted
from ..models import Factors, Part
from ..models.part import checked_field

if TYPE_CHECKING:
    from .base import Estimator


class UntilFitted:
    """Stands in for `model_`, until a fit gives the instance one of its own."""

    def __get__(self, estimator: object, owner: type) -> Any:
        if estimator is None:
            return self
        raise not_fitted(f"This {owner.__name__} is not fitted yet: call fit first.")


class Fitted:
    """A field of one of the model's parts, which reads and writes as a plain attribute."""

    def __init__(self, kind: type[Part], field: str) -> None:
        self._kind, self._field = kind, field

    def __get__(self, estimator: "Estimator | None", owner: type) -> Any:
        if estimator is None:
            return self
        if factors := estimator.model_.find(Factors):
            factors.is_shared = True
        return getattr(estimator.model_[self._kind], self._field)

    def __set__(self, estimator: "Estimator", value: Any) -> None:
        # Surprise's `AlgoBase.fit` clears the biases, which a fit replaces anyway.
        if value is None:
            return
        model, form = estimator.model_, dict(self._kind.forms())[self._field]
        checked = checked_field(self._field, value, form, model.sizes)
        estimator.model_ = model.having(replace(model[self._kind], **{self._field: checked}))
        self.__get__(estimator, type(estimator))  # The caller may still hold the array.


def offered[Method: Callable[..., Any]](job: str) -> Callable[[Method], Method]:
    """Give a method only to the estimators that have the job in `_OFFERS`."""

    def decorate(method: Method) -> Method:
        return cast(Method, _Offered(method, job))

    return decorate


class _Offered:
    def __init__(self, method: Callable[..., Any], job: str) -> None:
        self._method, self._job, self.__wrapped__ = method, job, method
        self.__doc__, self.__module__ = method.__doc__, method.__module__

    def __get__(self, estimator: "Estimator | None", owner: "type[Estimator]") -> Any:
        if self._job not in owner._OFFERS:
            raise AttributeError(f"{owner.__name__} has no {self._method.__name__}.")
        return self._method.__get__(estimator, owner)
