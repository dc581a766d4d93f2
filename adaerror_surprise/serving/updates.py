"""New rows into a fitted model, by solving just the users and items that they touch."""

import itertools
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..chunks import chunks
from ..data import Ratings, as_ratings_like
from ..data.appending import appended
from ..kernels import ordering, picking
from ..learners.ratings.checks import check_ratings
from ..learners.top_n.blend import is_outgrown, refreshed
from ..learners.top_n.for_ratings import fit_ranker
from ..models import Drift, Model, Noise, Spread
from ..models.features import FEATURES, GUESSES
from ..models.fold_in import Refit
from ..models.model import sizes_of
from ..models.row_solvers import Entries, RatingSolver, RowSolver
from ..threads import Threads
from .arguments import check_on_scale

# A row with this share of new entries is solved afresh, and so is one of up to this length with a
# changed entry. Others take one Newton step, whose cost does not follow their length.
_REFIT_SHARE, _SHORT_ROW = 0.1, 200
_MOST_SWEEPS = 8  # More than two, if all the rows are new.
_ROWS_PER_TASK = 1024


class _Rows(NamedTuple):
    """Some rows' entries, whose indices are places among `fixed`, the other side's codes."""

    codes: np.ndarray
    fixed: np.ndarray
    entries: Entries

    @classmethod
    def of(cls, own: np.ndarray, other: np.ndarray, values: np.ndarray) -> Self:
        (rows, codes), (indices, fixed) = pd.factorize(own), pd.factorize(other)
        indptr, order = ordering.group_by(
            rows.astype(np.int32), np.arange(len(rows), dtype=np.int32), len(codes)
        )
        return cls(codes, fixed, Entries(indptr, indices.astype(np.int32)[order], values[order]))


def updated(model: Model, rows: Any, threads: Threads) -> Model:
    """Return a new model. The old one is left as it was."""
    old = model.training_rows("partial_fit")
    if len(new := as_ratings_like(rows, old.feedback)) == 0:
        return model
    data, replaced = appended(old, new)
    if model.positives is None and old.declared_scale is None:  # One typo would stretch the scale.
        ends = [new.values.argmin(), new.values.argmax()]
        check_on_scale(new.items.ids[new.item_codes[ends]].tolist(), new.values[ends], old)
    if model.positives is None:
        check_ratings(data)
    ranker, model = model.ranker.value, _taking_in(model, data, replaced, threads)
    if ranker is not None:
        ranker = _taking_in(ranker, data, replaced, threads)
        model.ranker.value = fit_ranker(model, threads) if is_outgrown(ranker) else ranker
    return model


def _taking_in(model: Model, data: Ratings, replaced: np.ndarray, threads: Threads) -> Model:
    old, old_noise = model.data, model.find(Noise)
    grown = (part.extended(sizes_of(data), replaced) for part in model.parts.values())
    model = Model(data, grown, model.history)
    refit, added = model[Refit], slice(len(old) - len(replaced), None)  # type: ignore[type-abstract]
    refit.prepare(model)

    pairs = data.user_codes[added], data.item_codes[added]
    values = model.entry_values(data.values[added])
    old_keys = data.pair_keys(old.user_codes[replaced], old.item_codes[replaced])
    changed, news = pd.Index(data.pair_keys(*pairs)).get_indexer(old_keys), values.copy()
    scores = model.plain.pair_scores(pairs[0][changed], pairs[1][changed])
    news[changed] = refit.changes(scores, values[changed], model.entry_values(old.values[replaced]))
    _solve(model, refit, added, added.start + changed, news, threads)
    scores = model.plain.pair_scores(*pairs)
    if old_noise:  # As if the new rows had had their present loss all along.
        losses = model[Noise].losses[added]
        losses[:] = refit.losses(scores, values) * max(len(model.history), 1)
        if spread := model.find(Spread):
            spread.count(pairs[0][changed], pairs[1][changed], old_noise.losses[replaced], -1)
            spread.count(*pairs, losses, 1)
    if drift := model.find(Drift):
        drift.errors[added] = values - scores
    return model.having(*parts) if (parts := refreshed(model, threads)) else model


def _solve(
    model: Model,
    refit: Refit,
    added: slice,
    changed: np.ndarray,
    news: np.ndarray,
    threads: Threads,
) -> None:
    """`changed` is the added rows that replace one, and `news` what each added row adds."""
    data, plans = model.data, {}
    codes = data.user_codes, data.item_codes

    def plan(side: int) -> None:
        own, other = codes[side], codes[1 - side]
        counts = ordering.count_by(own, data.shape[side])
        n_new = ordering.count_by(own[added], data.shape[side])
        afresh = n_new > _REFIT_SHARE * counts
        afresh[own[changed]] |= counts[own[changed]] <= _SHORT_ROW
        whole = picking.entries_of(own if afresh.any() else own[:0], afresh)
        fresh = picking.entries_of(own[added], ~afresh)
        plans[side] = (
            _Rows.of(own[whole], other[whole], model.entry_values(data.values[whole])),
            _Rows.of(own[added][fresh], other[added][fresh], news[fresh]),
            counts - n_new,
        )

    def move(side: int, rows: _Rows, old_counts: np.ndarray | None = None) -> None:
        """Solve the rows afresh, or given the counts of their other entries take a step."""
        guesses = model.find(GUESSES[side])

        def move_part(solver: RowSolver, part: slice) -> None:
            which, entries = rows.codes[part], rows.entries.part(part)
            if old_counts is None and guesses and isinstance(solver, RatingSolver):
                moved = solver.solve(entries, guesses.of(model[FEATURES[side]].rows.take(which)))
            elif old_counts is None:
                moved = solver.solve(entries)
            else:
                now = refit.rows(model, side, which)
                moved = solver.newton_step(entries, now, old_counts[which])
            refit.set_rows(model, side, which, moved)

        if len(rows.codes):
            solver = refit.solver(model, side, rows.fixed, threads)
            threads.each(
                lambda part: move_part(solver, part), chunks(len(rows.codes), _ROWS_PER_TASK)
            )

    threads.each(plan, (0, 1))
    n_sweeps = 2 + round(_MOST_SWEEPS * (1 - added.start / len(data)))
    for sweep, side in itertools.product(range(n_sweeps), (0, 1)):
        solved, stepped, old_counts = plans[side]
        move(side, solved)
        # A step counts its entries, so it happens once; by then the other side's are in place.
        if sweep == n_sweeps - 1:
            move(side, stepped, old_counts)
