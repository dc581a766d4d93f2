"""Many users' lists on a GPU, which scores every item for each block of users."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..chunks import chunks
from ..models.liking import LikedBlend, discounted
from ..scoring.catalogue import SeenItems
from ..scoring.limits import ItemSets, Limits
from ..scoring.scorers import FactorForm

if TYPE_CHECKING:
    from ..engine.cuda import Cuda

_MOST_SCORES, _BYTES_PER_SCORE = 1 << 27, 32  # The second allows for all temporary copies.

Scores = Callable[[np.ndarray], Any]


def scores_on(device: "Cuda", scorer: Any) -> Scores | None:
    """Return None if the scores have no form that a GPU can work out."""
    if not isinstance(scorer, LikedBlend):
        form = scorer.factor_form()
        return None if form is None else _of_form(device, form)
    taking, rating = scores_on(device, scorer.taking), scores_on(device, scorer.rating)
    if taking is None or rating is None:
        return None
    return lambda users: discounted(
        taking(users), scorer.taste.odds_against(rating(users), scorer.rating.offsets(users))
    )


def _of_form(device: "Cuda", form: FactorForm) -> Scores:
    qi, biases = device.put(np.ascontiguousarray(form.qi, np.float32)), device.put(form.bi)
    if form.item_scales is not None:
        qi *= device.put(form.item_scales)[:, None]

    def scores_of(users: np.ndarray) -> Any:
        pu, terms = form.of_users(users)
        scores = device.put(pu) @ qi.T
        if biases is not None:
            scores += biases
        for view, scales, table in terms:
            view = view._replace(
                items=device.copy_of(view.items), values=device.copy_of(view.values)
            )
            arrays = [device.copy_of(own) for own in (table.indptr, table.indices, table.data)]
            device.kernels.add_term(view, scales, arrays, scores)
        return scores

    return scores_of


def lists_on(
    device: "Cuda",
    scores_of: Scores,
    users: np.ndarray,
    shape: tuple[int, int],
    limits: Limits,
    seen: SeenItems | None,
) -> tuple[np.ndarray, np.ndarray]:
    """As `Catalogue.lists`, for known users. The shape is the items, and a list's length."""
    (n_items, length), kernels = shape, device.kernels
    best, best_scores = (np.empty((len(users), length), kind) for kind in (np.int32, np.float32))
    excluded, groups = device.put(limits.excluded), device.put(limits.groups)

    def put(sets: ItemSets) -> tuple[Any, ...]:
        return sets.rows, device.copy_of(sets.indptr), device.copy_of(sets.indices)

    size = min(_MOST_SCORES, device.free_bytes() // _BYTES_PER_SCORE) // n_items
    for block in chunks(len(users), max(size, 1)):
        scores, own = scores_of(users[block]), limits.take(np.arange(block.start, block.stop))
        if excluded is not None:
            np.copyto(scores, -np.inf, where=excluded)
        if own.candidates:
            kernels.copy_members(
                put(own.candidates), scores, scores := np.full_like(scores, -np.inf)
            )
        for sets in filter(None, (own.struck, seen.of(users[block]) if seen else None)):
            kernels.copy_members(put(sets), None, scores)
        best[block], best_scores[block] = kernels.select_best(scores, length, groups, own.per_group)
    return best, best_scores
