"""The default top-N fit: the factors, the other signals, and the gates that add them up."""

from dataclasses import replace

import numpy as np

from ...kernels import ordering
from ...kernels.sparse import View
from ...models import (
    Baskets,
    Completion,
    Content,
    Factors,
    Forecast,
    Gate,
    ItemFeatures,
    Mixture,
    Model,
    Neighbours,
    Part,
    Sequence,
)
from ...models.mixture import count_features
from ...models.row_solvers import Entries
from ...models.tables import Tables
from ...models.timeline import present_of
from ...threads import Threads
from ..fit import Fit
from . import constants
from .baskets import all_baskets
from .forecast import learn_forecast
from .implicit import ImplicitLearner
from .neighbours import fit_neighbours
from .new_items import learn_new_items
from .sequence import fit_sequence
from .settings import TIMELESS_SIGNALS, TopNSettings
from .trial import Sources, Trial, shown_lengths
from .weighing import Weighing


def learn_blend(fit: Fit, confidences: np.ndarray, settings: TopNSettings) -> None:
    if fit.data.log.timestamps is None and not settings.allowed_signals & set(TIMELESS_SIGNALS):
        raise ValueError(f"signals={settings.signals!r} needs timestamps, and the data has none.")
    if settings.allowed_signals == {"content"} and not fit.model().find(ItemFeatures):
        raise ValueError("signals='content' needs item_features=.")
    fit.train(learner := ImplicitLearner(fit, confidences, settings))
    if not settings.blends:
        return
    is_held, qi = learner.held_out()
    del learner
    model, tables = fit.model(), dict[str, Tables]()
    allowed = settings.allowed_signals - (set() if model.find(ItemFeatures) else {"content"})
    if model.item_counts.max() <= 1 and "neighbours" in allowed:
        allowed -= {"factors"}  # No two users share an item, so they would only add noise.
    names = [name for name in TIMELESS_SIGNALS if name in allowed]
    if "neighbours" in names:
        tables["neighbours"] = _neighbours(model, model.rows.likes & ~is_held, fit.threads)
    counts = ordering.count_by(model.rows.codes(model.rows.likes & ~is_held)[1], fit.data.n_items)
    sources = Sources(model.having(Factors(model[Factors].pu, qi)), tables, counts, fit.threads)
    weighing = Weighing(_trial(model, is_held, sources, fit.rng), sources, fit.rng)
    gates = weighing.signals(names or ["popularity"], constants.MIXTURE_STRENGTH)
    new_items = learn_new_items(weighing, gates, allowed, fit.rng)
    del weighing, sources, qi
    gates = dict.fromkeys(TIMELESS_SIGNALS, Gate.closed()) | gates
    gates["factors"].weights *= constants.FACTOR_FAVOUR
    # With no times to learn habits from, counts still say what a user takes again.
    has_habits = model.rows.has_counts and "repeats" in settings.allowed_signals
    mixture = Mixture(
        count_features(model.item_counts),
        **gates,
        new_items=new_items,
        own_weight=constants.OWN_WEIGHT * has_habits,
        n_fitted=len(fit.data.log),
    )
    fit.parts.append(mixture)

    timed = learn_forecast(fit, model, settings)
    if using := [
        each for each in (mixture, *timed) if isinstance(each, Mixture) and each.neighbours.is_open
    ]:
        lacking = is_held.mean() * max(each.neighbours.share for each in using)
        is_near_enough = lacking <= constants.NEGLIGIBLE_SHARE
        fit.parts.append(
            tables["neighbours"]
            if is_near_enough
            else _neighbours(model, model.rows.likes, fit.threads)
        )
    fit.parts += timed
    if (forecast := fit.model().find(Forecast)) and forecast.sequence.is_open:
        fit.parts.append(fit_sequence(model.rows.timeline.events, fit.data.n_items, fit.threads))


def is_outgrown(model: Model) -> bool:
    """Whether the data has grown so much that the gates and the penalty no longer suit it."""
    mixture = model.mixture
    return mixture is not None and len(model.data.log) > constants.OUTGROWN * mixture.n_fitted


def refreshed(model: Model, threads: Threads) -> list[Part]:
    """Return the parts that new rows have outdated. The gates stay as they were fitted."""
    parts: list[Part] = []
    n_items, forecast = model.data.n_items, model.find(Forecast)
    growth = 1 + (constants.STALE_IN_FORECAST if forecast else constants.STALE_SHARE)
    if mixture := model.find(Mixture):
        parts.append(replace(mixture, item_features=count_features(model.item_counts)))
    if content := model.find(Content):
        is_new = ordering.count_by(model.data.item_codes, n_items) == 0
        parts.append(replace(content, expected=content.expected * is_new))
    if (old := model.find(Neighbours)) and model.rows.likes.sum() > growth * old.n_fitted:
        parts.append(_neighbours(model, model.rows.likes, threads))
    if forecast:
        features = model.rows.timeline.item_features(n_items, forecast.trend_lives)
        now = present_of(model.rows.timeline.times)
        parts.append(replace(forecast, item_features=features, now=now))
        if baskets := model.find(Baskets):
            if len(model.rows.timeline.times) > (1 + constants.STALE_SHARE) * baskets.n_fitted:
                baskets = all_baskets(model.rows.timeline, n_items, threads)
            parts += [baskets, replace(model[Completion], item_features=baskets.features(features))]
    if (last := model.find(Sequence)) and len(model.rows.timeline.times) > growth * last.n_fitted:
        parts.append(fit_sequence(model.rows.timeline.events, n_items, threads))
    return parts


def _neighbours(model: Model, rows: np.ndarray, threads: Threads) -> Neighbours:
    return fit_neighbours(*model.rows.codes(rows), model.data.shape, threads)


def _trial(model: Model, is_held: np.ndarray, sources: Sources, rng: np.random.Generator) -> Trial:
    data, is_kept = model.data, model.rows.likes & ~is_held
    targets = model.rows.by_user(is_held)
    users = np.flatnonzero(targets.lengths)
    rows = np.flatnonzero(is_kept & (targets.lengths > 0).take(data.user_codes)).astype(np.int32)
    rng.shuffle(rows)
    owners = np.searchsorted(users, data.user_codes[rows]).astype(np.int32)
    shown = View.of(*ordering.group_by(owners, rows, len(users))).last(
        shown_lengths(len(users), rng)
    )
    indptr, rows = np.append(0, shown.lengths.cumsum()).astype(np.int32), shown.cells()[1]
    kept = Entries(indptr, data.item_codes[rows], model.entry_values(data.values[rows]))
    return Trial(
        sources.query(kept),
        targets.take(users),
        model.rows.by_user(~is_held).take(users),
        count_features(sources.counts),
    )
