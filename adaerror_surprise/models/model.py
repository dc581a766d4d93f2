"""A fitted model: its training data, its parts, and the sum of those that score."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from ..caching import Once
from ..data import UNKNOWN, Ratings
from ..kernels import ordering
from ..kernels.sparse import View
from ..scoring.catalogue import Catalogue, SeenItems
from .blend import Blend
from .content import Content, ContentSide, Leanings
from .factors import Biases, Factors
from .features import Features, ItemFeatures, UserFeatures
from .gated import GatedBlend, ItemSide, Query
from .items import ItemScores
from .liking import LikedBlend, Taste, discounted
from .mixture import Completion, Forecast, KeptScores, Mixture
from .part import Part, Signal, Sizes
from .records import Fallback, GradedPositives, Positives
from .rows import Rows
from .tables import Baskets, Neighbours, Sequence

_HALF_TRUSTED = 5  # An item's count. Tuned, by the genres that neighbours share.
_BELOW_ALL = np.float32(1e-7)


class RemoteRows(SeenItems, Protocol):
    """Training rows that stay where they were fitted, in shards of whole users."""

    def is_reachable(self) -> bool: ...

    def on_each_shard(self, model: "Model", work: Callable[["Model", int, int], None]) -> None:
        """Call `work` there with each shard's own model, its number, and its number of threads."""


class Model:
    """It has at most one part of each class. A change makes a new Model, which may share parts.

    A rating model may have a `ranker`. Its `listing` is that ranker with itself as the `rater`.
    """

    def __init__(
        self,
        data: Ratings,
        parts: Iterable[Part],
        history: pd.DataFrame,
        remote: RemoteRows | None = None,
        rows: Rows | None = None,
    ) -> None:
        self.data, self.history, self.remote = data, history, remote
        self.ranker = Once[Model]()
        self.rater: Model | None = None
        self.parts = {type(part): part for part in parts}
        self._by_class: dict[type, Any] = {
            base: part for kind, part in self.parts.items() for base in kind.__mro__
        } | self.parts
        self.plain = Blend(part for part in self.parts.values() if isinstance(part, Signal))
        self.positives, biases = self.find(Positives), self.find(Biases)
        self.rows = rows or Rows(data, self.positives)
        self.mixture = self.find(Forecast) or self.find(Mixture)
        self.estimates_unknown = biases is None or biases.is_fitted

    def find[SomePart: Part](self, kind: type[SomePart]) -> SomePart | None:
        return self._by_class.get(kind)

    def __getitem__[SomePart: Part](self, kind: type[SomePart]) -> SomePart:
        if (part := self._by_class.get(kind)) is None:
            raise ValueError(f"This model has no {kind.__name__}.")
        return part

    def having(self, *parts: Part) -> Self:
        """Return the model with these parts in place of those of their classes."""
        return self._of([*self.parts.values(), *parts])

    def without(self, *kinds: type[Part]) -> Self:
        return self._of(part for kind, part in self.parts.items() if kind not in kinds)

    def checked(self) -> Self:
        sizes = self.sizes
        return self._of([part.checked(sizes) for part in self.parts.values()])

    def _of(self, parts: Iterable[Part]) -> Self:
        """The parts must read values as this model's do."""
        model = type(self)(self.data, parts, self.history, self.remote, self.rows)
        model.ranker, model.rater = self.ranker, self.rater
        return model

    @cached_property
    def listing(self) -> "Model":
        assert self.ranker.value is not None
        model = self.ranker.value.having()
        model.rater = self.having()  # Itself would make a cycle, which frees its memory late.
        return model

    @cached_property
    def for_baskets(self) -> "Model":
        """The model whose newcomers get what goes into a basket with their items."""
        model = self.having()
        model.mixture = self[Completion]
        return model

    @property
    def sizes(self) -> Sizes:
        return sizes_of(self.data)

    @property
    def features(self) -> list[Features]:
        return [part for part in self.parts.values() if isinstance(part, Features)]

    def entry_values(self, values: np.ndarray) -> np.ndarray:
        """Return what the parts take for these values: ratings, or weights as positives."""
        return values if self.positives is None else self.positives.weights(values)

    def training_rows(self, job: str) -> Ratings:
        if len(self.data) == 0:
            raise ValueError(f"{job} needs the training rows, which a serving-only model lacks.")
        return self.data

    @cached_property
    def item_counts(self) -> np.ndarray:
        """Each item's number of ratings, or for a ranker of positives."""
        if fallback := self.find(Fallback):
            return np.rint(fallback.popularity.astype(float) * self.data.n_users)
        return self.rows.item_counts

    @cached_property
    def item_trust(self) -> np.ndarray:
        """How far to believe each item's cosines: a rare item's factors are mostly chance."""
        return (self.item_counts / (self.item_counts + _HALF_TRUSTED)).astype(np.float32)

    @cached_property
    def blend(self) -> Blend | GatedBlend | LikedBlend:
        """What gives the scores."""
        if self.rater is None:
            return self.own_blend
        assert isinstance(self.own_blend, GatedBlend)
        return LikedBlend(self.own_blend, self.rater.plain, self._taste)

    @property
    def _taste(self) -> Taste:
        graded = self[GradedPositives]
        return Taste(graded.middle, graded.liking_slope)

    @cached_property
    def own_blend(self) -> Blend | GatedBlend:
        """Without any rater: the signals' plain sum, unless there are gates."""
        if (mixture := self.mixture) is None:
            return self.plain
        if len(self.plain.signals) > 1:
            raise ValueError("A blend has no gate for a further signal. Give signals='factors'.")
        kinds = {"neighbours": Neighbours, "sequence": Sequence, "baskets": Baskets}
        tables: Any = {name: self.parts[kind] for name, kind in kinds.items() if kind in self.parts}
        kept = self.find(KeptScores)
        side = None
        if content := self.find(Content):
            side = ContentSide(self[ItemFeatures], content, mixture, self[Factors].qi)
        items = ItemSide(mixture, self[Factors], tables, side)
        return GatedBlend(items, self._queries(), self.rows.is_graded, kept.lifts if kept else None)

    def _queries(self, moment: float | None = None) -> Callable[[np.ndarray], Query]:
        """The function must not hold this model, which would then wait for the cycle collector."""
        factors, forecast = self[Factors], self.find(Forecast)
        if kept := self.find(KeptScores):
            scored = View.of(kept.scores.indptr, kept.scores.indices, kept.scores.data)
            return lambda users: Query(
                factors.pu[users], kept.n_positives[users], scored.take(users), is_scored=True
            )
        liked, timeline = self.rows.liked, self.rows.timeline if forecast else None
        is_graded = self.rows.is_graded
        now = moment if moment is not None else forecast.now if forecast else 0.0

        def query(users: np.ndarray) -> Query:
            own, events = liked.take(users), timeline and timeline.take(users)
            if events and moment is not None:
                events = events.through(moment)
            return Query(factors.pu.take(users, 0), own.lengths, own, events, now, is_graded)

        return query

    def at(self, moment: float) -> Self:
        """Return the model whose forecast is for this moment, and sees no later event."""
        if (forecast := self.find(Forecast)) is None:
            return self
        model = self.with_trends_of(moment) if moment < forecast.now else self
        blend, catalogue, model = model.own_blend, model.catalogue, model.having()
        assert isinstance(blend, GatedBlend)
        model.own_blend, model.catalogue = replace(blend, queries=self._queries(moment)), catalogue
        return model

    def with_trends_of(self, moment: float) -> Self:
        """Return the model that knows the items only by the events up to this moment."""
        self.training_rows("A time in the past")
        forecast, past = self[Forecast], self.rows.timeline.through(moment)
        features = past.item_features(self.data.n_items, forecast.trend_lives)
        model = self.having(replace(forecast, item_features=features, now=moment))
        model.catalogue = model._with_fallback(self.catalogue)
        return model

    @cached_property
    def clip_range(self) -> tuple[float, float]:
        if self.positives is not None:
            return 0.0, 1.0
        lowest, highest = self.data.value_range
        return (lowest, highest) if lowest == highest else self.data.rating_scale

    @cached_property
    def catalogue(self) -> Catalogue:
        catalogue = Catalogue.of(self.data, None if self.positives is None else self.rows.likes)
        if fallback := self.find(Fallback):
            catalogue.is_cold = fallback.is_cold
        elif self.positives is None and self.find(UserFeatures):
            catalogue.is_cold[:-1] = False  # Those with no ratings have been guessed.
        catalogue.seen = self.remote or catalogue.seen
        return self._with_fallback(catalogue)

    def _with_fallback(self, catalogue: Catalogue) -> Catalogue:
        """Return it with the scores that this model has for unknown users."""
        if for_everyone := self.find(ItemScores):
            scores = for_everyone.values
        elif (forecast := self.find(Forecast)) and forecast.strangers.is_open:
            scores = forecast.for_strangers
        else:
            scores = (self.item_counts / self.data.n_users).astype(np.float32)
        if content := self.find(Content):  # New items come last, the likeliest first.
            scores = scores + _BELOW_ALL * content.expected
        if self.rater is not None:
            items = np.arange(len(scores), dtype=np.int32)
            estimates = self.rater.timeless_ratings(np.full_like(items, UNKNOWN), items)
            scores = discounted(scores.copy(), self._taste.odds_against(estimates.astype("f4")))
        return replace(
            catalogue, popularity=scores, lifts=self.leanings.of_users if self.leanings else None
        )

    @cached_property
    def leanings(self) -> Leanings | None:
        if self.positives is None or self.find(UserFeatures) is None:
            return None
        shares = (self.item_counts + _HALF_TRUSTED) / (np.count_nonzero(self.user_counts) or 1)
        return Leanings(self[Factors].pu, self[Factors].qi, shares.astype(np.float32))

    @cached_property
    def user_counts(self) -> np.ndarray:
        """Each user's number of ratings, or for a ranker of positives. With no rows, 0 or 1."""
        if fallback := self.find(Fallback):
            return ~fallback.is_cold[:-1]
        return ordering.count_by(self.rows.codes(self.rows.likes)[0], self.data.n_users)

    def timeless_ratings(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return a rating model's unclipped estimates for codes, which may be UNKNOWN."""
        ratings = self.plain.pair_scores(users, items)
        if not self.estimates_unknown:
            ratings[(users | items) < 0] = self.data.mean
        return ratings

    def lacks_habits(self) -> bool:
        """Whether it learned that repeats matter, and was then saved without its rows."""
        forecast = self.find(Forecast)
        return len(self.data) == 0 and forecast is not None and forecast.repeats.is_open

    def knows_seen_items(self) -> bool:
        return len(self.data) > 0 or (self.remote is not None and self.remote.is_reachable())


def sizes_of(data: Ratings) -> Sizes:
    return {"users": data.n_users, "items": data.n_items, "rows": len(data)}
