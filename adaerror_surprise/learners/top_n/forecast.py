"""The gates for the future, learned by standing at an earlier moment and predicting what followed.

Every signal is fitted again for this, on the events before that moment alone.
"""

from dataclasses import fields

import numpy as np

from ...data import Log, Ratings
from ...kernels.sparse import View
from ...models import Forecast, Gate, ItemFeatures, Model, Part
from ...models.row_solvers import Entries
from ...models.tables import Tables
from ...models.timeline import Timeline, present_of
from ..fit import Fit
from . import constants
from .baskets import learn_completion
from .implicit import ImplicitLearner
from .neighbours import fit_neighbours
from .new_items import learn_new_items
from .rehearsal import Rehearsal, rehearsal_of
from .sequence import fit_sequence
from .settings import TIMELESS_SIGNALS, TopNSettings
from .trend import fit_trends
from .trial import Sources, Trial, shown_lengths
from .weighing import Weighing


def learn_forecast(fit: Fit, model: Model, settings: TopNSettings) -> list[Part]:
    """Return the Forecast and the parts for baskets; or nothing if times say too little."""
    data, allowed, closed = fit.data, settings.allowed_signals, Gate.closed()
    if data.log.timestamps is None or data.is_random_part or allowed <= set(TIMELESS_SIGNALS):
        return []
    # Each event is judged alone here, so that a later return or rating cannot reach back.
    is_positive = model.rows.is_positive_event
    timeline = model.rows.timeline if model.rows.likes.all() else Timeline.of(data, is_positive)
    if (rehearsal := rehearsal_of(data, timeline, settings.horizon, fit.rng)) is None:
        return []
    trend_lives = rehearsal.half_lives[: None if "trend" in allowed else 0]
    sources = _sources(fit, rehearsal.past, settings, model.find(ItemFeatures))
    seen = timeline if is_positive.all() else Timeline.of(data, np.ones_like(is_positive))
    trial = _trial(rehearsal, (timeline, seen), sources, trend_lives, fit.rng)

    names = ["popularity"] if allowed & {"popularity", "trend"} else []
    names += [name for name in ("factors", *sources.tables) if name in allowed]
    names += ["content"] if sources.content and "content" in allowed else []
    strangers, trend = closed, None
    if len(trend_lives):
        strangers, trend = fit_trends(
            timeline, rehearsal.cuts, trend_lives, data.n_items, fit.threads
        )
    weighing = Weighing(trial, sources, fit.rng, trend)
    # For the next item, the differences between the sequence's tables are worth 2%.
    subtracting = ["sequence"] if settings.horizon == "next" else []
    gates = weighing.signals(names or ["popularity"], constants.FORECAST_STRENGTH, subtracting)
    repeats = weighing.repeats(gates, rehearsal.half_lives) if "repeats" in allowed else closed
    has_trend = trend is not None and len(rehearsal.users) >= constants.FEWEST_HITS
    if not (weighing.has_evidence or repeats.is_open or has_trend):
        return []
    forecast = Forecast(
        item_features=model.rows.timeline.item_features(data.n_items, trend_lives),
        **{name: gates.get(name, closed) for name in (*TIMELESS_SIGNALS, "sequence")},
        new_items=learn_new_items(weighing, gates, allowed, fit.rng),
        own_weight=0.0,
        n_fitted=len(data.log),
        repeats=repeats,
        strangers=strangers,
        trend_lives=trend_lives,
        habit_lives=rehearsal.half_lives,
        now=present_of(model.rows.timeline.times),
    )
    del weighing
    # Ratings that share a time are a sitting, and a next event depends on the order.
    if "baskets" not in allowed or data.kind == "ratings" or settings.horizon == "next":
        return [forecast]
    features = trial.item_features
    return [
        forecast,
        *learn_completion(timeline, rehearsal, sources, features, forecast, names, fit.rng),
    ]


def _sources(
    fit: Fit, past: Timeline, settings: TopNSettings, features: ItemFeatures | None
) -> Sources:
    pairs, (n_users, n_items) = Entries.of_events(past.events), fit.data.shape
    users = np.repeat(np.arange(n_users, dtype=np.int32), np.diff(pairs.indptr))
    data = Ratings(fit.data.users, fit.data.items, Log(users, pairs.indices, pairs.values))
    brief = {each.name: getattr(settings, each.name) for each in fields(TopNSettings)}
    brief |= dict.fromkeys(("n_epochs", "final_epochs"), constants.REHEARSAL_EPOCHS)
    brief |= {"signals": "factors", "early_stopping": False}
    own = Fit(data, fit.rng, fit.threads)
    own.train(ImplicitLearner(own, own.choose_positives(None, True), TopNSettings(**brief)))

    tables: dict[str, Tables] = {}
    if "neighbours" in settings.allowed_signals:
        tables["neighbours"] = fit_neighbours(users, pairs.indices, data.shape, fit.threads)
    if "sequence" in settings.allowed_signals:
        tables["sequence"] = fit_sequence(past.events, n_items, fit.threads)
    model = own.model().having(features) if features else own.model()
    return Sources(model, tables, model.item_counts, fit.threads)


def _trial(
    rehearsal: Rehearsal,
    timelines: tuple[Timeline, Timeline],
    sources: Sources,
    trend_lives: np.ndarray,
    rng: np.random.Generator,
) -> Trial:
    """The timelines are of the positive events, and of all."""
    n_items, users, nows = sources.model.data.n_items, rehearsal.users, rehearsal.nows
    history, seen = (timeline.take(users).until(nows) for timeline in timelines)
    history = history._replace(events=history.events.last(shown_lengths(len(users), rng)))
    pairs, targets = map(Entries.of_events, (history.events, rehearsal.targets))
    query = sources.query(pairs._replace(values=sources.model.entry_values(pairs.values)))
    return Trial(
        query._replace(timeline=history, now=nows),
        View.of(targets.indptr, targets.indices),
        seen.events,
        rehearsal.past.item_features(n_items, trend_lives),
    )
