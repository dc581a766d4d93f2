"""What every estimator shares: Surprise's protocol, parameters and pickling."""

import copy
import dataclasses
import itertools
from abc import ABCMeta, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from surprise import AlgoBase, Prediction, PredictionImpossible, Trainset

from ..checks import Seed, generator_from
from ..data import UNKNOWN, Ratings, as_ratings
from ..data.surprise_objects import paused_gc, tuple_columns
from ..engine.backends import device_named
from ..engine.checkpoint import Checkpoint
from ..engine.device import CPU, Device
from ..engine.learner import Record
from ..learners.features.catalogue import described, fitted_model, with_earlier
from ..learners.fit import Fit
from ..models import Model
from ..models.features import Features
from ..parameters import check_parameters
from ..persistence import FilePath
from ..serving import estimates, model_file
from ..serving.arguments import read_time, read_times
from ..threads import Threads, thread_count
from .attributes import UntilFitted

_INTEGERS = (int, np.integer)
FEATURE_PARAMETERS = ("user_features", "item_features")


class Estimator(AlgoBase, metaclass=ABCMeta):
    """An AlgoBase that works in batches. A subclass is a dataclass of its parameters."""

    _OFFERS: ClassVar[tuple[str, ...]] = ()  # The jobs that only some estimators can do.

    model_: Model = UntilFitted()  # type: ignore[assignment]
    bu: Any = None  # Surprise looks for these.
    bi: Any = None
    random_state: Seed
    verbose: bool
    n_jobs: int | None

    def __post_init__(self) -> None:
        AlgoBase.__init__(self)

    @property
    def _device(self) -> str:
        """Where the engine runs, and batch lists are made."""
        return vars(self).get("device", "cpu") if "devices" in self._OFFERS else "cpu"

    @abstractmethod
    def _learn(self, fit: Fit) -> None:
        """Add the model's parts to the fit."""

    def fit(
        self, trainset: Any, *, checkpoint: FilePath | None = None, checkpoint_seconds: float = 60
    ) -> Self:
        """Learn from the data. A fit that fails or is interrupted leaves the model as it was.

        Parameters
        ----------
        trainset : Trainset, Dataset, Ratings, frame, sparse matrix or list of tuples
        checkpoint : path, optional
            For the SGD models: keep the fit's state there, so that after a crash the same call
            carries on to the same result. The file is removed when the fit ends.
        checkpoint_seconds : float
            The time between writes.

        Returns
        -------
        self

        Examples
        --------
        >>> AdaErrorSVD().fit([("ann", "tea", 5), ("bob", "tea", 3)]).data_.n_users
        2
        """
        if checkpoint is not None and "checkpoints" not in self._OFFERS:
            raise TypeError(f"{type(self).__name__} takes no checkpoint.")
        if len(data := as_ratings(trainset)) == 0:
            raise ValueError("The training set is empty: there are no ratings to learn from.")
        check_parameters(self)
        device = device_named(self._device)
        if device is not CPU and checkpoint is not None:
            raise ValueError("A fit on a GPU takes no checkpoint.")
        tables = [getattr(self, name, None) for name in FEATURE_PARAMETERS]
        file = None if checkpoint is None else Checkpoint(checkpoint, checkpoint_seconds)
        is_refit = "model_" in vars(self) and data is self.data_
        data, features = described(data, tables)
        features = with_earlier(features, self.model_.features) if is_refit else features
        model = self._fitted(data, features, file, device)
        return self._adopt(model, trainset if isinstance(trainset, Trainset) else None)

    def _fitted(
        self, data: Ratings, tables: list[Features], file: Checkpoint | None, device: Device
    ) -> Model:
        params = {k: v for k, v in self.get_params().items() if k not in FEATURE_PARAMETERS}
        device.check_room(len(data), sum(data.shape), params.get("n_factors", 0))
        if file is None:
            rng = generator_from(self.random_state)
        else:
            inputs = [*data.rows.columns().values()]
            inputs += [array for table in tables for array in table.arrays("").values()]
            rng = file.begin(type(self).__name__, params, inputs)

        def after_epoch(model: Model, record: Record) -> object:
            return params["callback"](copy.copy(self)._adopt(model), record)

        callback = None if params.get("callback") is None else after_epoch
        with Threads(thread_count(self.n_jobs)) as threads, device:
            fit = Fit(
                data, rng, threads, self.verbose, callback, file, parts=[*tables], device=device
            )
            model = fitted_model(fit, self._learn)
        if file is not None:
            file.remove()
        return model

    def _adopt(self, model: Model, trainset: Trainset | None = None) -> Self:
        for name in ("bu", "bi"):  # Left by Surprise's `compute_baselines`.
            self.__dict__.pop(name, None)
        self.__dict__.update(model_=model, trainset=trainset or model.data.to_trainset())
        return self

    @property
    def data_(self) -> Ratings:
        """The training data."""
        return self.model_.data

    @property
    def history_(self) -> pd.DataFrame:
        """One row for each epoch of the fit."""
        return self.model_.history

    def estimate(self, u: Any, i: Any) -> float:
        """Return the unclipped estimate for Surprise's inner ids."""
        model = self.model_
        n_users, n_items = model.data.shape
        user = int(u) if isinstance(u, _INTEGERS) and 0 <= u < n_users else UNKNOWN
        item = int(i) if isinstance(i, _INTEGERS) and 0 <= i < n_items else UNKNOWN
        if user >= 0 and item >= 0 and model.positives is None:
            return model.own_blend.pair_score(user, item)  # Arrays of one would triple the cost.
        if not model.estimates_unknown:
            raise PredictionImpossible(estimates.details(model, user < 0, item < 0)["reason"])
        return estimates.estimate(model, user, item)

    def default_prediction(self) -> float:
        return self.model_.data.mean

    def predict(
        self,
        uid: Hashable,
        iid: Hashable,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
        *,
        time: Any = None,
    ) -> Prediction:
        """Estimate a rating as in Surprise, or for a top-N model a percentile.

        Parameters
        ----------
        uid, iid : raw ids
        r_ui : float, optional
            The true rating, to carry along. For a top-N model it becomes 1.
        clip : bool
            Keep the estimate within the rating scale.
        verbose : bool
            Print the result.
        time : date, or number in the data's unit, optional
            When the rating is given. Without it the estimate is the timeless one.

        Returns
        -------
        Prediction
            Its `details["unknown"]` names the side that training never saw, if any, and a top-N
            model's `details["score"]` is the raw score.

        Examples
        --------
        >>> 1 <= model.predict(3, 7).est <= 5
        True
        """
        model = self.model_
        user, item = model.data.users.code(uid), model.data.items.code(iid)
        details = estimates.details(model, user < 0, item < 0)
        try:
            est = self.estimate(
                f"UKN__{uid}" if user < 0 else user, f"UKN__{iid}" if item < 0 else item
            )
            if isinstance(est, tuple):  # A subclass may add details, as Surprise allows.
                est, details = est[0], est[1] | details
        except PredictionImpossible as error:
            est = self.default_prediction()
            details |= {"was_impossible": True, "reason": str(error)}
        if time is not None:
            est += estimates.shift(model, user, item, read_time(time, self._timed_data(), True))
        if clip:
            lowest, highest = model.clip_range
            est = lowest if est < lowest else highest if est > highest else est
        if model.positives is not None:
            r_ui = None if r_ui is None else 1.0
            (details["score"],) = estimates.raw_scores(model, *np.array([[user], [item]], np.int32))
        prediction = tuple.__new__(Prediction, (uid, iid, r_ui, est, details))
        if verbose:
            print(prediction)
        return prediction

    def predict_many(
        self,
        users: Iterable[Hashable],
        items: Iterable[Hashable],
        clip: bool = True,
        *,
        times: Any = None,
    ) -> np.ndarray:
        """Estimate many pairs at once.

        Parameters
        ----------
        users, items : sequences of raw ids, of one length
        clip : bool
        times : a date, or a number in the data's unit, for each pair; optional

        Returns
        -------
        ndarray
            What `predict` would estimate for each pair.

        Examples
        --------
        >>> model.predict_many([3, 4], [7, 7]).shape
        (2,)
        """
        codes = self._codes(users, items)
        moments = None if times is None else read_times("times", times, self._timed_data())
        if moments is not None and len(moments) != len(codes[0]):
            raise ValueError(f"There are {len(codes[0])} pairs but {len(moments)} times.")
        return estimates.estimates(self.model_, *codes, clip, self.n_jobs, moments)

    def _timed_data(self) -> Ratings:
        if self.model_.positives is not None:
            raise ValueError("A time here is for ratings. A top-N model takes time= in recommend.")
        return self.data_

    def test(self, testset: Iterable[Any], verbose: bool = False) -> list[Prediction]:
        """Estimate a test set, as in Surprise.

        Parameters
        ----------
        testset : iterable of (user, item, rating)
        verbose : bool
            Print each result.

        Returns
        -------
        list of Prediction
            In the order of the rows.

        Examples
        --------
        >>> model.test([(3, 7, 4.0)])[0].r_ui
        4.0
        """
        if verbose or self._is_customised():
            return AlgoBase.test(self, testset, verbose)
        with paused_gc():
            model, (uids, iids, truths) = self.model_, tuple_columns(list(testset))
            users, items = self._codes(uids, iids)
            sides = itertools.product((False, True), repeat=2)
            kinds = [estimates.details(model, *each) for each in sides]
            details = [
                *map(dict.copy, map(kinds.__getitem__, (2 * (users < 0) + (items < 0)).tolist()))
            ]
            if model.positives is not None:
                truths = np.full(len(truths), 1.0, object)
                for each, score in zip(
                    details, estimates.raw_scores(model, users, items), strict=True
                ):
                    each["score"] = score
            guesses = estimates.estimates(model, users, items, True, self.n_jobs).tolist()
            rows = zip(uids, iids, truths, guesses, details, strict=True)
            return list(map(tuple.__new__, itertools.repeat(Prediction), rows))

    def _is_customised(self) -> bool:
        """Whether a user's subclass changes predictions in a way that batches would miss."""
        return any(
            not getattr(self, name).__module__.startswith("adaerror_surprise.")
            for name in ("estimate", "predict", "default_prediction")
        )

    def _codes(self, users: Any, items: Any) -> tuple[np.ndarray, np.ndarray]:
        user_codes, item_codes = self.data_.users.codes(users), self.data_.items.codes(items)
        if len(user_codes) != len(item_codes):
            raise ValueError(f"There are {len(user_codes)} users but {len(item_codes)} items.")
        return user_codes, item_codes

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name, as in scikit-learn."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change parameters for the next fit, as in scikit-learn, and return the estimator."""
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise ValueError(f"{type(self).__name__} has no parameter {unknown[0]!r}.")
        self.__dict__.update(params)
        return self

    def __repr__(self) -> str:
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        changed = [
            f"{k}=..." if k in FEATURE_PARAMETERS else f"{k}={v!r}"
            for k, v in self.get_params().items()
            if (v is not None if k in FEATURE_PARAMETERS else v != defaults[k])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """The model goes as a model file would hold it, so that later releases can open it."""
        state = {name: value for name, value in vars(self).items() if name != "trainset"}
        if "model_" in state:
            state["model_"] = tuple(model_file.state_of(self.model_))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        model = model_file.take_from_pickle(state := dict(state))
        self.__dict__.update(state)
        if model is not None:
            self._adopt(model)
