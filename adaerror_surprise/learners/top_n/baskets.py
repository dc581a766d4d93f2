"""What goes into one basket: a user's events at one time. Its gates are learned on later ones."""

from dataclasses import replace

import numpy as np

from ...engine.tables import Head, largest_sums, scaled
from ...kernels import ordering
from ...kernels.sparse import View
from ...models import Baskets, Completion, Forecast, Gate, Part
from ...models.row_solvers import Entries
from ...models.timeline import Timeline
from ...threads import Threads
from . import constants
from .neighbours import short_histories
from .rehearsal import Rehearsal
from .settings import TIMELESS_SIGNALS
from .trial import Sources, Trial
from .weighing import Weighing


def baskets_of(timeline: Timeline) -> tuple[View, np.ndarray]:
    """Return the distinct items of each basket that has several, and its time."""
    users, places = timeline.events.entries()
    times = timeline.times.take(places)
    firsts = np.flatnonzero(np.diff(users, prepend=-1) | (np.diff(times, prepend=np.nan) != 0))
    lengths = np.diff(firsts, append=len(places))
    firsts, lengths = firsts[lengths > 1], lengths[lengths > 1]
    starts = places[firsts].astype(np.int32)
    events = View(starts, starts + lengths.astype(np.int32), timeline.events.items)
    baskets = View.of(*Entries.of_events(events)[:2])
    return baskets.take(baskets.lengths > 1), times[firsts[baskets.lengths > 1]]


def fit_baskets(baskets: View, n_items: int, threads: Threads) -> Baskets:
    numbers, items = baskets.cells()
    head = Head(ordering.count_by(items, n_items), constants.MOST_TABLE_ITEMS)
    items = head.places.take(items)
    kept = numbers[items >= 0], items[items >= 0]
    hands, weights, owners = short_histories(*kept, len(baskets.first), constants.BASKET_POWER)
    indptr, owners = ordering.group_by(hands.items, owners, len(head.items))
    weights /= weights.take(owners).mean()
    totals = np.add.reduceat(weights.take(owners), indptr[:-1], dtype=float)
    rarities = (totals + constants.BASKET_DOUBT) ** -constants.FOLLOWING_POWER

    def of_owners(run: slice) -> tuple[View, np.ndarray]:
        return hands.take(owners[run]), weights.take(owners[run])

    sums = largest_sums(indptr, of_owners, rarities, constants.BASKET_ENTRIES, threads)
    scaled(sums, None, 1 / rarities).data -= constants.BASKET_DISCOUNT
    sums.data.clip(0, out=sums.data)
    sums.eliminate_zeros()
    together = head.by_code(scaled(sums, 1 / (totals + constants.BASKET_DOUBT), None))
    counts = np.zeros(n_items, np.float32)
    counts[head.items] = totals
    return Baskets(together, counts, len(numbers))


def all_baskets(timeline: Timeline, n_items: int, threads: Threads) -> Baskets:
    table = fit_baskets(baskets_of(timeline)[0], n_items, threads)
    return replace(table, n_fitted=len(timeline.times))


def learn_completion(
    timeline: Timeline,
    rehearsal: Rehearsal,
    sources: Sources,
    features: np.ndarray,
    forecast: Forecast,
    names: list[str],
    rng: np.random.Generator,
) -> list[Part]:
    """The sources and the items' features are those of the rehearsal's past."""
    baskets, times = baskets_of(timeline)
    if not len(rehearsal.cuts) or baskets.lengths.sum() < constants.FEWEST_IN_BASKETS * len(
        timeline.times
    ):
        return []
    earlier, later = (
        baskets.take(times < rehearsal.cuts[-1]),
        baskets.take(times >= rehearsal.cuts[-1]),
    )
    if min(len(earlier.first), len(later.first)) < constants.FEWEST_HITS:
        return []
    tables = {name: part for name, part in sources.tables.items() if name != "sequence"}
    tables["baskets"] = table = fit_baskets(earlier, len(features), sources.threads)
    sources, trend = replace(sources, tables=tables), None
    if forecast.strangers.is_open:
        trend = replace(forecast.strangers, slopes=np.append(forecast.strangers.slopes, [0, 0]))
    weighing = Weighing(_trial(later, sources, table.features(features), rng), sources, rng, trend)
    names = [*(name for name in names if name != "sequence"), "baskets"]
    gates = weighing.signals(names, constants.MIXTURE_STRENGTH)
    if not (weighing.has_evidence and "baskets" in gates):
        return []
    for gate in gates.values():
        gate.slopes[-1] -= constants.STAPLE_POWER
    gates = dict.fromkeys(TIMELESS_SIGNALS, Gate.closed()) | gates
    table = all_baskets(timeline, len(features), sources.threads)
    return [
        table,
        Completion(
            table.features(forecast.item_features),
            **gates,
            new_items=forecast.new_items,
            own_weight=0.0,
            n_fitted=0,
        ),
    ]


def _trial(
    baskets: View, sources: Sources, item_features: np.ndarray, rng: np.random.Generator
) -> Trial:
    """Show a few items of some baskets, and hold out the rest."""
    baskets = baskets.take(rng.permutation(len(baskets.first))[: constants.MOST_BASKETS])
    numbers, items = baskets.cells()
    order = rng.permutation(len(items))
    whole = View.of(*ordering.group_by(numbers[order], items[order], len(baskets.first)))
    lengths = np.rint(constants.LONGEST_SHOWN ** rng.random(len(whole.first))).astype(np.int32)
    shown = whole.last(np.minimum(lengths, whole.lengths - 1))
    entries = Entries.of_events(shown)
    query = sources.query(entries._replace(values=sources.model.entry_values(entries.values)))
    return Trial(query, whole._replace(stop=shown.first), shown, item_features)
