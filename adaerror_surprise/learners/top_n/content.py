"""The content signal in a trial: how like each history some items are, block by block."""

import numpy as np
import scipy

from ...chunks import chunks
from ...kernels import pair_dots
from ...kernels.sparse import Term, View, csr_arrays, sums_at
from ...models import ItemFeatures
from ...models.content import Likeness, profiles_of
from ...models.encoding import Encoded
from ...models.gated import Query
from ...threads import Threads
from ..features.regression import rarities_of

_USERS_PER_TASK = 256


class ContentSource:
    def __init__(self, features: ItemFeatures, counts: np.ndarray) -> None:
        self._rows, self._blocks = features.rows, features.encoding.block_numbers
        self._rarities, self.n_blocks = rarities_of(self._rows, counts), self._blocks[-1] + 1

    def profiles(self, query: Query) -> Encoded:
        return profiles_of(query.view(1), self._rows)

    def likeness(self, is_wanted: np.ndarray) -> Likeness:
        """With all blocks alike, as before any weights are known."""
        return Likeness(self._rows, self._rarities, is_wanted.astype(np.float32))

    def terms(self, query: Query, items: np.ndarray, threads: Threads) -> np.ndarray:
        """Return them at each user's row of items, as `Inputs` holds them."""
        terms, n_tags = np.zeros((1, self.n_blocks, *items.shape), "f4"), self._rows.tags.shape[1]
        weighing = scipy.sparse.diags_array(self._rarities[:n_tags], format="csr")

        def measure(users: slice) -> None:
            profiles, flat = self.profiles(query.take(users)), items[users].ravel()
            tags, out = self._rows.tags[flat], terms[0, :, users]
            own = Term(View.of(*csr_arrays(profiles.tags)), np.ones(len(flat), "f4"), weighing)
            indptr = tags.indptr[:: items.shape[1]].copy()
            products = sums_at([own], n_tags, indptr, tags.indices) * tags.data
            cells = self._blocks.take(tags.indices) * len(flat) + tags.tocoo().row
            out[:] = np.bincount(cells, products, out.size).reshape(out.shape)
            if profiles.vectors.size:
                owners = np.arange(len(flat), dtype=np.int32) // np.int32(items.shape[1])
                weighted = profiles.vectors * self._rarities[n_tags:]
                dots = pair_dots(weighted, owners, self._rows.vectors, flat)
                out[-1] = dots.reshape(out.shape[1:])

        threads.each(measure, chunks(len(items), _USERS_PER_TASK))
        return terms
