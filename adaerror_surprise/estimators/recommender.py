"""What an estimator does beyond Surprise's protocol. The work is in `serving`."""

import dataclasses
import inspect
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .. import persistence
from ..checks import check_choice, check_count
from ..data.ids import as_column
from ..engine.backends import device_or_cpu
from ..learners.top_n.blend import is_outgrown
from ..models import Factors, Model
from ..parameters import check_parameters
from ..persistence import FilePath
from ..serving import (
    erasure,
    explanations,
    export,
    lists,
    model_file,
    new_items,
    newcomers,
    reports,
    updates,
)
from ..serving.arguments import read_time
from ..serving.listing import listing_of
from ..serving.lists import Listed
from ..serving.rules import ItemFilter, Rules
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
        candidates: Any = None,
        exclude: Any = None,
        groups: Any = None,
        per_group: int | None = None,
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
            Either may be by user, as in `recommend_many`. `candidates` also takes the result of
            `prepare_filter`.
        groups : {item: group} or Series, optional
        per_group : int, optional
            The most items of one group in a list. An item with no group is not limited.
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
        rules = Rules.of(model.data, n, candidates, exclude, groups, per_group, include_seen)
        return lists.for_user(model, user, rules)

    def recommend_many(
        self,
        users: Iterable[Hashable] | None = None,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        groups: Any = None,
        per_group: int | None = None,
        include_seen: bool = False,
        time: Any = None,
        by: str | None = None,
        to_parquet: FilePath | None = None,
    ) -> Any:
        """List the best items of many users.

        Parameters
        ----------
        users : raw ids, optional
            By default, all; or if the candidates are by user, those who have any.
        candidates, exclude : items, {user: items}, or a frame of user and item; optional
            A user whom the first does not name gets no list.
        n, groups, per_group, include_seen, time, by
            As in `recommend`.
        to_parquet : path, optional
            A new or empty folder, to which the lists go a part at a time. An empty file `_SUCCESS`
            follows the last. Ids of mixed types are written as text.

        Returns
        -------
        DataFrame, or None with `to_parquet`
            Its columns are user, item, rank (from 1), score and fallback. The last is True for a
            user who got the popular items for want of a history.

        Examples
        --------
        >>> model.recommend_many([3, 4], n=2)["rank"].tolist()
        [1, 2, 1, 2]
        """
        model, known = self._listing(by, time), self.model_.data.users
        rules = Rules.of(model.data, n, candidates, exclude, groups, per_group, include_seen)
        if users is None and rules.filter is not None:
            users = rules.filter.users
        ids = known.ids if users is None else np.asarray(as_column(users))
        codes = known.codes_of(known) if users is None else known.codes(ids)
        rules.check(model, codes)
        if to_parquet is None:
            return lists.table(model, ids, codes, rules, self.n_jobs, self._device)
        with persistence.new_folder(to_parquet) as folder:
            return lists.write(
                model, None if users is None else ids, folder, rules, self.n_jobs, self._device
            )

    def prepare_filter(
        self,
        candidates: Any = None,
        exclude: Any = None,
        *,
        groups: Any = None,
        per_group: int | None = None,
    ) -> ItemFilter:
        """Read rules once, so that each list need not look up their ids again.

        Parameters
        ----------
        candidates, exclude, groups, per_group
            As in `recommend_many`.

        Returns
        -------
        ItemFilter
            To give as `candidates=`. It holds its own copy of the rules, and stays right after
            updates and refits.

        Examples
        --------
        >>> in_stock = model.prepare_filter(range(50))
        >>> model.recommend(3, candidates=in_stock) == model.recommend(3, candidates=range(50))
        True
        """
        return ItemFilter(self.data_, candidates, exclude, groups, per_group)

    def explain(
        self, user: Hashable, item: Hashable, *, time: Any = None, by: str | None = None
    ) -> pd.DataFrame:
        """Say what an item's score in a user's list is made of.

        Parameters
        ----------
        user, item : raw ids
        time, by
            As in `recommend`.

        Returns
        -------
        DataFrame
            Its columns are signal, item (of the user's history, or None) and contribution. The
            contributions add up to the score. An item's rows stand together, and the largest total
            comes first.

        Examples
        --------
        >>> item, score = model.recommend(3)[0]
        >>> print(abs(model.explain(3, item)["contribution"].sum() - score) < 1e-4)
        True
        """
        return explanations.explain(self._listing(by, time), user, item)

    def forget(self, users: Any) -> Self:
        """Erase users: their ids, events, factors, features and all else that is theirs alone.

        What the items learned from them stays until a refit. Later users' inner ids move up.

        Parameters
        ----------
        users : raw ids, or one
            Unknown ones get a warning.

        Returns
        -------
        self

        Examples
        --------
        >>> model.forget([3]).predict(3, 7).details["unknown"]
        'user'
        """
        ids = erasure.ids_to_forget(users, self.data_.users)
        model = erasure.without_users(self.model_, ids)
        if (table := getattr(self, "user_features", None)) is not None:  # A pickle would hold it.
            self.set_params(user_features=erasure.table_without(table, ids))
        return self._adopt(model)

    @offered("neighbours")
    def vectors(self, for_lists: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return users' and items' vectors, for an index that searches by inner product.

        Parameters
        ----------
        for_lists : bool
            For `AdaErrorSVD`, give the vectors behind its default lists, not those of its ratings.

        Returns
        -------
        users, items : DataFrames of float32, by raw id
            Their dot product is the factors' score with the biases. For a rating model that is the
            unclipped estimate, and for a blend its factors and its popularity or trend.

        Examples
        --------
        >>> users, items = model.vectors()
        >>> print(abs(users.loc[3] @ items.loc[7] - model.predict(3, 7, clip=False).est) < 1e-4)
        True
        """
        check_choice("for_lists", for_lists, (False, True))
        return export.vectors(self._listing(None) if for_lists else self.model_)

    def _listing(self, by: str | None, time: Any = None) -> Model:
        moment = None if time is None else read_time(time, self.data_)
        model = listing_of(self.model_, by, self.n_jobs, self._device)
        return model if moment is None else model.at(moment)

    @offered("newcomers")
    def recommend_for(
        self,
        history: Mapping[Hashable, float] | Iterable[Hashable],
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        groups: Any = None,
        per_group: int | None = None,
        include_seen: bool = False,
        by: str | None = None,
        features: Mapping[str, Any] | None = None,
        basket: bool | None = None,
    ) -> Listed:
        """List the best items for someone who was not in training, changing nothing.

        Parameters
        ----------
        history : {item: value}, its pairs or a Series; for a top-N model also a list of items
            Oldest first. An item that is listed twice counts twice. Unknown items are ignored, and
            if nothing is left the list is of popular items.
        n, candidates, exclude, groups, per_group, include_seen
            As in `recommend`.
        by : {"rating", "lift"}, optional
            "rating" is as in `recommend`. "lift" is for a basket, and holds back staples.
        features : {column: value}, optional
            Some or all of the columns of `user_features`. They matter most with no history.
        basket : bool, optional
            List what goes into one basket with these items, and not what the person will take in
            the coming days. By default that holds for up to five items, unless `include_seen`. It
            matters only to a model that has the signal "baskets".

        Returns
        -------
        list of (item, score)

        Examples
        --------
        >>> len(model.recommend_for({12: 5, 40: 1}, n=3))
        3
        """
        rules = Rules.of(self.data_, n, candidates, exclude, groups, per_group, include_seen)
        model = self._listing(None if by == "lift" else by)
        return newcomers.for_newcomer(model, history, features, basket, by == "lift", rules)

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
            model = self._fitted(model.data, model.features, None, device_or_cpu(self._device))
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
    def similar_items(self, item: Hashable, n: int = 10, *, candidates: Any = None) -> Listed:
        """List the items whose factors are most like this one's.

        Parameters
        ----------
        item : raw id
        n : int
        candidates : items, or the result of `prepare_filter`; optional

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
        limits = Rules.of(self.data_, n, candidates).limits(self.model_)
        return reports.similar(self.model_, 1, item, n, limits)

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
