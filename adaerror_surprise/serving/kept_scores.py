"""What a serving-only file keeps of a blend, in place of the histories that it may not hold."""

import numpy as np

from ..chunks import chunks
from ..kernels.sparse import sparse_rows, sums_at
from ..models import KeptScores, Model
from ..models.gated import GatedBlend
from ..threads import Threads, thread_count

_LIST_LENGTH, _USERS_PER_TASK = 50, 4096


def kept_scores(model: Model, blend: GatedBlend) -> KeptScores:
    """Return what each user's history adds to their best unseen items."""
    users, n_items = np.arange(model.data.n_users, dtype=np.int32), model.data.n_items
    with Threads(thread_count(None)) as threads:
        best, _ = model.catalogue.lists(
            blend.for_lists(False), users, min(_LIST_LENGTH, n_items), threads
        )
        items, added = np.maximum(best, 0), np.empty(best.shape, np.float32)

        def add_up(block: slice) -> None:
            indptr = np.arange(0, items[block].size + 1, items.shape[1], dtype=np.int32)
            terms = blend.items.terms(blend.queries(users[block]), with_seen=False)
            added[block].ravel()[:] = sums_at(terms, n_items, indptr, items[block].ravel())

        threads.each(add_up, chunks(len(users), _USERS_PER_TASK))
    is_kept = (best >= 0) & (added != 0)
    scores = sparse_rows(
        added[is_kept], (users[np.nonzero(is_kept)[0]], best[is_kept]), model.data.shape
    )
    return KeptScores(model.rows.liked.lengths, scores)
