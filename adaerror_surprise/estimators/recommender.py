"""What an estimator does beyond Surprise's protocol. The work is in `serving`."""

import dataclasses
import importlib
import inspect
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .. import persistence
from ..checks import check_count
from ..data.ids import as_column
from ..data.stored import tupled
from ..learners.top_n.blend import is_outgrown
from ..models import Factors, Model
from ..parameters import check_parameters
from ..persistence import FilePath
from ..serving import lists, model_file, new_items, newcomers, reports, updates
from ..serving.arguments import Items, read_time
from ..serving.listing import listing_of
from ..serving.lists import Listed, Rules
from ..threads import Threads, thread_count
from .attributes import offered
from .base import FEATURE_PARAMETERS, Estimator

EVERY_JOB = ("neighbours", "newcomers", "updates", "checkpoints")


class Recommender(Estimator):
    CLASSES: ClassVar[dict[str, type["Recommender"]]] = {}  # This library's, by name.

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("adaerror_surprise."):
            cls.CLASSES[cls.__name__] = cls

    def recommend(
        self,
        user: Hashable,
        n: int = 10,
        *,
        candidates: Items = None,
        exclude: Items = None,
        include_seen: bool = False,
        time: Any = None,
        by: str | None = None,
    ) -> Listed:
        """List a user's best items. An unknown user gets the most popular.

        Parameters
        ----------
        user : raw id
        n : int
        candidates, exclude : items, or an earlier list of (item, score), optional
            The only items to consider, and items to leave out. Unknown items are never listed.
        include_seen : bool
            Also consider the items that the user had in training.
        time : date, or number in the data's unit, optional
            The moment that the list is for; by default the end of the training data. It matters
            only to a model that uses time.
        by : "rating", optional
            Order by the timeless estimate of the rating alone. By default `AdaErrorSVD` orders by
            the chance that the user takes an item and likes it.

        Returns
        -------
        list of (item, score)
            Up to `n`, best first. Scores are not clipped, and equal ones keep the data's order.

        Examples
        --------
        >>> first = model.recommend(3, n=2)
        >>> first + model.recommend(3, n=2, exclude=first) == model.recommend(3, n=4)
        True
        """
        model = self._listing(by, time)
        return lists.for_user(model, user, Rules.of(model, n, candidates, exclude, include_seen))

    def recommend_many(
        self,
        users: Iterable[Hashable] | None = None,
        n: int = 10,
        *,
        candidates: Items = None,
        exclude: Items = None,
        include_seen: bool = False,
        time: Any = None,
        by: str | None = None,
        to_parquet: FilePath | None = None,
    ) -> Any:
        """List the best items of many users.

        Parameters
        ----------
        users : raw ids, optional
            By default, all.
        n, candidates, exclude, include_seen, time, by
            As in `recommend`, and the same for every user.
        to_parquet : path, optional
            A new or empty folder, to which the lists go a part at a time. An empty file `_SUCCESS`
            follows the last. Ids of mixed types are written as text.

        Returns
        -------
        DataFrame, or None with `to_parquet`
            Its columns are user, item, rank (from 1) and score.

        Examples
        --------
        >>> model.recommend_many([3, 4], n=2)["rank"].tolist()
        [1, 2, 1, 2]
        """
        model, known = self._listing(by, time), self.model_.data.users
        rules = Rules.of(model, n, candidates, exclude, include_seen)
        ids = known.ids if users is None else np.asarray(as_column(users))
        codes = known.codes_of(known) if users is None else known.codes(ids)
        rules.check(model, codes)
        if to_parquet is None:
            return lists.table(model, ids, codes, rules, self.n_jobs)
        with persistence.new_folder(to_parquet) as folder:
            return lists.write(model, None if users is None else ids, folder, rules, self.n_jobs)

    def _listing(self, by: str | None, time: Any = None) -> Model:
        moment = None if time is None else read_time(time, self.data_)
        model = listing_of(self.model_, by, self.n_jobs)
        return model if moment is None else model.at(moment)

    @offered("newcomers")
    def recommend_for(
        self,
        history: Mapping[Hashable, float] | Iterable[Hashable],
        n: int = 10,
        *,
        candidates: Items = None,
        exclude: Items = None,
        include_seen: bool = False,
        by: str | None = None,
        features: Mapping[str, Any] | None = None,
    ) -> Listed:
        """List the best items for someone who was not in training, changing nothing.

        Parameters
        ----------
        history : {item: value}, its pairs or a Series; for a top-N model also a list of items
            Oldest first. An item that is listed twice counts twice. Unknown items are ignored, and
            if nothing is left the list is of popular items.
        n, candidates, exclude, include_seen, by
            As in `recommend`.
        features : {column: value}, optional
            Some or all of the columns of `user_features`. They matter most with no history.

        Returns
        -------
        list of (item, score)

        Examples
        --------
        >>> len(model.recommend_for({12: 5, 40: 1}, n=3))
        3
        """
        rules = Rules.of(self.model_, n, candidates, exclude, include_seen)
        return newcomers.for_newcomer(self._listing(by), history, features, rules)

    @offered("updates")
    def partial_fit(self, rows: Any) -> Self:
        """Take in new or changed rows, of known or new users and items.

        The latest rating of a pair wins, and counts and events add to their total. Inner ids stay
        as they are. A call that fails or is interrupted leaves the model as it was. A blend
        whose data has grown by half since its last fit is fitted afresh.

        Parameters
        ----------
        rows : any form that `fit` takes
            A frame with the training data's columns is read as that was. Rows with no time happen
            at the end of the training data.

        Returns
        -------
        self

        Examples
        --------
        >>> "unknown" in model.partial_fit([("zoe", 12, 5)]).predict("zoe", 40).details
        False
        """
        if "model_" not in vars(self):
            return self.fit(rows)
        with Threads(thread_count(self.n_jobs)) as threads:
            model = updates.updated(self.model_, rows, threads)
        if is_outgrown(model):
            check_parameters(self)
            model = self._fitted(model.data, model.features, None)
        return self._adopt(model)

    @offered("features")
    def add_items(self, items: Any) -> Self:
        """Take in new items by their features, without a refit.

        Parameters
        ----------
        items : frame indexed by raw id
            With some or all of the columns of `item_features`. A label or word that those never
            had is ignored. An item that the model already has gets these features for its old ones.

        Returns
        -------
        self

        Examples
        --------
        >>> import pandas as pd
        >>> colours = pd.DataFrame({"colour": ["red", "blue"] * 50})
        >>> shop = AdaErrorSVD(item_features=colours).fit(model.data_)
        >>> _ = shop.add_items(pd.DataFrame({"colour": ["red"]}, index=[100]))
        >>> shop.recommend(3, candidates=[100])[0][0]
        100
        """
        return self._adopt(new_items.with_items(self.model_, items))

    @offered("updates")
    def noise_report(self, by: str | None = None) -> pd.DataFrame:
        """List what the fit found hardest to believe, by AdaError's accumulated loss.

        Parameters
        ----------
        by : {"user", "item"}, optional
            Sum the noise of each. The sum says who most affects the fit, and the mean who is least
            reliable.

        Returns
        -------
        DataFrame
            Noisiest first: user, item, rating and noise; or with `by`, count, noise and mean_noise.

        Examples
        --------
        >>> list(model.noise_report("user"))
        ['user', 'count', 'noise', 'mean_noise']
        """
        return reports.noise_report(self.model_, by)

    @offered("neighbours")
    def similar_items(self, item: Hashable, n: int = 10) -> Listed:
        """List the items whose factors are most like this one's.

        Parameters
        ----------
        item : raw id
        n : int

        Returns
        -------
        list of (item, similarity)
            Up to `n`, most alike first. The similarity is the cosine of the factors, times
            count / (count + 5) for the listed item, since a rare item's factors are mostly chance.

        Examples
        --------
        >>> len(model.similar_items(7, n=3))
        3
        """
        return reports.similar(self.model_, 1, item, n)

    @offered("neighbours")
    def similar_users(self, user: Hashable, n: int = 10) -> Listed:
        """List the users whose factors are most like this one's.

        Parameters
        ----------
        user : raw id
        n : int

        Returns
        -------
        list of (user, cosine)
            Up to `n`, most alike first.

        Examples
        --------
        >>> len(model.similar_users(3, n=2))
        2
        """
        return reports.similar(self.model_, 0, user, n)

    @offered("neighbours")
    def item_factors(self, item: Hashable) -> np.ndarray:
        """Return a copy of the item's factors.

        Parameters
        ----------
        item : raw id

        Returns
        -------
        ndarray

        Examples
        --------
        >>> model.item_factors(7).shape
        (64,)
        """
        return self.model_[Factors].qi[reports.known_code(self.model_, 1, item)].copy()

    @offered("neighbours")
    def user_factors(self, user: Hashable) -> np.ndarray:
        """Return a copy of the user's factors.

        Parameters
        ----------
        user : raw id

        Returns
        -------
        ndarray

        Examples
        --------
        >>> model.user_factors(3).shape
        (64,)
        """
        return self.model_[Factors].pu[reports.known_code(self.model_, 0, user)].copy()

    def get_neighbors(self, iid: int, k: int, user_based: bool | None = None) -> list[int]:
        """List the nearest users or items by inner id, as in Surprise.

        Parameters
        ----------
        iid : inner id
        k : int
        user_based : bool, optional
            By default they are users, unless `sim_options` says not.

        Returns
        -------
        list of inner ids
            Up to `k`, nearest first.

        Examples
        --------
        >>> len(model.get_neighbors(0, k=3))
        3
        """
        if "neighbours" not in self._OFFERS:
            return super().get_neighbors(iid, k)
        side = int(not (self.sim_options["user_based"] if user_based is None else user_based))
        check_count("iid", iid, 0, self.data_.shape[side] - 1)
        best = reports.nearest(self.model_, side, iid, k)[0]
        return best[best >= 0].tolist()

    def save(self, path: FilePath, serving_only: bool = False, *, with_lists: bool = True) -> None:
        """Write the model to one file, which `load` reads.

        Parameters
        ----------
        path : path
            A model file that is there is replaced whole. Any other file is refused.
        serving_only : bool
            Leave out the training events, which the file otherwise holds. The loaded model then
            cannot leave seen items out of its lists, update itself or report noise.
        with_lists : bool
            Include the ranker behind `AdaErrorSVD`'s lists, fitting it if need be. Without it the
            loaded model fits one on its first list, or if it is serving-only lists by rating.

        Examples
        --------
        >>> model.save("model.npz")
        >>> load("model.npz").recommend(3) == model.recommend(3)
        True
        """
        kind = next(kind for kind in type(self).__mro__ if kind in self.CLASSES.values())
        if inspect.isabstract(kind):
            raise TypeError(f"{type(self).__name__} extends no model of this library: pickle it.")
        params = {field.name: getattr(self, field.name) for field in dataclasses.fields(kind)}
        params |= dict.fromkeys(params.keys() & {"callback", *FEATURE_PARAMETERS})
        if not isinstance(params["random_state"], int | np.integer):
            params["random_state"] = None
        persistence.check_holds_only_a_model(path)
        if with_lists:
            self._listing(None)
        header, arrays = model_file.state_of(self.model_, serving_only, with_lists)
        persistence.write(path, {"class": kind.__name__, "params": params} | header, arrays)


def load(path: FilePath) -> Any:
    """Open a model file. Loading runs no code from the file.

    Parameters
    ----------
    path : path
        A file that `save` wrote, in this release or an earlier one.

    Returns
    -------
    The fitted estimator.
    """
    header, arrays = persistence.read(path)
    if (name := str(header.get("class"))) not in Recommender.CLASSES:
        importlib.import_module("adaerror_surprise").baselines  # noqa: B018
    try:
        if name not in Recommender.CLASSES:
            raise persistence.LaterRelease(f"holds a {name!r}")
        estimator = Recommender.CLASSES[name](**{k: tupled(v) for k, v in header["params"].items()})
        return estimator._adopt(model_file.model_of(model_file.State(header, arrays)))
    except persistence.LaterRelease as what:
        message = f"{path} {what}, which this release does not have. Upgrade adaerror_surprise"
        raise ValueError(f"{message}, or if it is your own, import it first.") from None
    except persistence.DAMAGE as error:
        raise ValueError(f"{path} is damaged: {error!r}.") from None
