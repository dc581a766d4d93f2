"""What a serving-only file keeps of a blend, in place of the histories that it may not hold."""

import numpy as np

from ..kernels.sparse import sparse_rows
from ..models import KeptScores, Model
from ..models.liking import LikedBlend
from ..threads import Threads, thread_count

_LIST_LENGTH = 50


def kept_scores(model: Model) -> KeptScores:
    """Return what each user's history adds to their best unseen items."""
    n_users, counts = model.data.n_users, model.rows.liked.lengths
    blend = model.blend
    users, empty = np.arange(n_users, dtype=np.int32), np.zeros(n_users, np.float32)
    bare = model.having(
        KeptScores(counts, sparse_rows(0, (users[:0],) * 2, model.data.shape), empty)
    )
    with Threads(thread_count(None)) as threads:
        best, scores = model.catalogue.lists(blend.for_lists(False), users, _LIST_LENGTH, threads)
        rivals = model.catalogue.lists(bare.blend, users, 1, threads)[1][:, 0]
    lifts = np.subtract(rivals, scores[:, -1], out=empty.copy(), where=best[:, -1] >= 0).clip(0)
    rows, places = np.nonzero((best >= 0) & (counts > 0)[:, None])
    cells = users[rows], best[rows, places]
    wanted = scores[rows, places].astype(float) + lifts[rows]
    if isinstance(blend, LikedBlend):
        wanted = blend.undiscounted(*cells, wanted)
    kept = sparse_rows(wanted - bare.own_blend.pair_scores(*cells), cells, model.data.shape)
    return KeptScores(counts, kept, lifts)
