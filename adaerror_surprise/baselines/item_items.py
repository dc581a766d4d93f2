"""What the methods with a number for each pair of items share."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from tqdm.auto import tqdm

from ..chunks import chunks
from ..kernels.sparse import product
from ..learners.fit import Fit

MOST_ITEMS = 30_000
_BLOCK = 64


def by_item_blocks(fit: Fit, work: Callable[[slice], object]) -> None:
    with tqdm(total=fit.data.n_items, unit="item", disable=not fit.verbose) as bar:

        def run(block: slice) -> None:
            work(block)
            bar.update(block.stop - block.start)

        fit.threads.each(run, chunks(fit.data.n_items, _BLOCK))


def item_matrix(fit: Fit, rows: Callable[[slice], np.ndarray]) -> np.ndarray:
    """Return the items × items matrix whose rows are given a block at a time."""
    if (n_items := fit.data.n_items) > MOST_ITEMS:
        raise ValueError(
            f"This model needs {4 * n_items**2 / 1e9:,.0f} GB for the pairs of {n_items:,} items; "
            f"the limit is {MOST_ITEMS:,} items. Use a factor model."
        )
    matrix = np.empty((n_items, n_items), np.float32)
    by_item_blocks(fit, lambda block: matrix.__setitem__(block, rows(block)))
    return matrix


def item_gram(fit: Fit, liked: csr_array) -> np.ndarray:
    by_item = liked.T.tocsr()
    return item_matrix(fit, lambda block: product(by_item[block], liked))
