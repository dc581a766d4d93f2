"""What a serving-only file keeps of a blend, in place of the histories that it may not hold."""

import numpy as np

from ..chunks import chunks
from ..kernels.sparse import sparse_rows, sums_at
from ..models import KeptScores, Model
from ..models.gated import GatedBlend
from ..models.liking import LikedBlend
from ..threads import Threads, thread_count

_LIST_LENGTH, _USERS_PER_TASK = 50, 4096


def kept_scores(model: Model) -> KeptScores:
    """Return what each user's history adds to their best unseen items."""
    (n_users, n_items), counts = model.data.shape, model.rows.liked.lengths
    blend, own_blend = model.blend, model.own_blend
    assert isinstance(own_blend, GatedBlend)
    users, empty = np.arange(n_users, dtype=np.int32), np.zeros(n_users, np.float32)
    bare = model.having(
        KeptScores(counts, sparse_rows(0, (users[:0],) * 2, model.data.shape), empty)
    )
    with Threads(thread_count(None)) as threads:
        best, scores = model.catalogue.lists(blend.for_lists(False), users, _LIST_LENGTH, threads)
        rivals = model.catalogue.lists(bare.blend, users, 1, threads)[1][:, 0]
        items, added = np.maximum(best, 0), np.empty(best.shape, np.float32)

        def add_up(block: slice) -> None:
            indptr = np.arange(0, items[block].size + 1, _LIST_LENGTH, dtype=np.int32)
            terms = own_blend.items.terms(own_blend.queries(users[block]), with_seen=False)
            added[block].ravel()[:] = sums_at(terms, n_items, indptr, items[block].ravel())

        threads.each(add_up, chunks(n_users, _USERS_PER_TASK))
    lifts = np.subtract(rivals, scores[:, -1], out=empty, where=best[:, -1] >= 0).clip(0)
    rows, places = np.nonzero(best >= 0)
    cells, added, lifted = (users[rows], best[rows, places]), added[rows, places], lifts[rows]
    if isinstance(blend, LikedBlend):  # The lift has to outlast the discount.
        own = scores[rows, places].astype(float)
        lifted = blend.undiscounted(*cells, own + lifted) - blend.undiscounted(*cells, own)
    kept = sparse_rows(added + lifted, cells, model.data.shape)
    kept.eliminate_zeros()
    return KeptScores(counts, kept, lifts)
