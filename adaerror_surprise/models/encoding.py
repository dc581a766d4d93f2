"""Features as numbers."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy

from ..data.features.blocks import Block, blocks_of, entries_of, vectors_of
from ..engine.tables import scaled
from ..kernels.sparse import SparseRows, sparse_rows
from .part import Part, array

_MOST_AXES, _AXES_SAMPLES = 256, 20_000  # Longer vectors are cut to their leading axes.


class Encoded(NamedTuple):
    """Rows of features. Tags are all that is not a vector: also labels, words and bins."""

    tags: SparseRows
    vectors: np.ndarray

    @property
    def width(self) -> int:
        return self.tags.shape[1] + self.vectors.shape[1]

    def take(self, rows: np.ndarray) -> "Encoded":
        return Encoded(self.tags[rows], self.vectors[rows])

    def joined(self, other: "Encoded") -> "Encoded":
        tags = scipy.sparse.vstack([self.tags, other.tags], "csr")
        return Encoded(tags, np.vstack([self.vectors, other.vectors]))

    def summed(self, weights: SparseRows) -> "Encoded":
        """Return a weighted sum of these rows for each row of weights."""
        return Encoded(weights @ self.tags, weights @ self.vectors)

    def placed(self, codes: np.ndarray, n_rows: int) -> "Encoded":
        """Return a table with these rows at these codes, and empty ones elsewhere."""
        cells = codes.astype(np.int32), np.arange(len(codes), dtype=np.int32)
        return self.summed(sparse_rows(1, cells, (n_rows, len(codes))))

    def scaled(self, scales: np.ndarray) -> "Encoded":
        return Encoded(scaled(self.tags.copy(), scales, None), self.vectors * scales[:, None])

    def dense(self, row: int) -> np.ndarray:
        return np.append(self.tags[row : row + 1].toarray(), self.vectors[row])

    def lengths(self) -> np.ndarray:
        return np.sqrt(self.tags.power(2).sum(axis=1) + np.vecdot(self.vectors, self.vectors))

    def cosines(self, row: int) -> np.ndarray:
        lengths = self.lengths()
        return self.times(self.dense(row)) / np.maximum(lengths * lengths[row], 1e-30)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """Multiply by a matrix with a row for each feature."""
        n_tags = self.tags.shape[1]
        products = self.tags @ coefficients[:n_tags]
        if self.vectors.size:
            products += self.vectors @ coefficients[n_tags:]
        return products

    def transposed_times(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([self.tags.T @ rows, self.vectors.T @ rows])


@dataclass(eq=False)
class Encoding(Part):
    """How a table's columns become features. It follows from that table alone."""

    layout: np.ndarray = array(np.uint8, "bytes")  # JSON: the columns' names, and the blocks.
    keys: np.ndarray = array(np.int64, "tags")  # In order. The high half is the block's number.
    rarities: np.ndarray = array(np.float32, "tags")
    centre: np.ndarray = array(np.float32, "numbers")  # Of all vectors, end to end.
    axes: np.ndarray = array(np.float32, "numbers", "axes")

    @classmethod
    def fitted(cls, frame: pd.DataFrame) -> tuple[Self, Encoded]:
        from sklearn.feature_extraction.text import TfidfTransformer  # It is slow to import.

        blocks, frame = blocks_of(frame), frame.reset_index(drop=True)
        rows, keys, values = _entries(blocks, frame)
        keys, columns = np.unique(keys, return_inverse=True)
        tags = sparse_rows(values, (rows, columns.astype(np.int32)), (len(frame), len(keys)))
        rarities = TfidfTransformer().fit(tags).idf_ if len(keys) else np.empty(0)
        vectors = _vectors(blocks, frame)
        layout = np.frombuffer(json.dumps([list(frame), blocks]).encode(), np.uint8)
        encoding = cls(layout, keys, rarities.astype(np.float32), *_axes(vectors, blocks))
        return encoding, encoding._finished(tags, vectors)

    @cached_property
    def _layout(self) -> tuple[list[str], list[Block]]:
        columns, blocks = json.loads(self.layout.tobytes())
        return columns, [Block(*block) for block in blocks]

    @property
    def block_numbers(self) -> np.ndarray:
        """For each feature, from 0 with no gaps. All vectors are one block, the last."""
        numbers = np.append(self.keys >> 32, np.full(self.axes.shape[1], 1 << 31))
        return np.unique(numbers, return_inverse=True)[1]

    def is_same(self, other: "Encoding") -> bool:
        return all(map(np.array_equal, self.arrays("").values(), other.arrays("").values()))

    def encode(self, frame: pd.DataFrame) -> Encoded:
        """A column that is not there is all gaps. A label that the table never had is ignored."""
        columns, blocks = self._layout
        spellings = {name.casefold(): name for name in columns}
        frame = frame.rename(
            columns=lambda n: n if n in columns else spellings.get(n.casefold(), n)
        )
        if unknown := [name for name in frame if name not in columns]:
            raise ValueError(f"The model has no feature {unknown[0]!r}, only {columns!r:.300}.")
        frame = frame.reset_index(drop=True).reindex(columns=columns)
        rows, keys, values = _entries(blocks, frame)
        places = np.searchsorted(self.keys, keys).astype(np.int32)
        is_known = np.append(self.keys, -1)[places] == keys
        cells, shape = (rows[is_known], places[is_known]), (len(frame), len(self.keys))
        return self._finished(sparse_rows(values[is_known], cells, shape), _vectors(blocks, frame))

    def _finished(self, tags: SparseRows, vectors: np.ndarray) -> Encoded:
        """Give each block of each row a length of 1, or for vectors about that."""
        tags.data = np.minimum(tags.data, 1) * self.rarities.take(tags.indices)
        blocks = np.repeat(np.arange(tags.shape[0]) << 32, np.diff(tags.indptr))
        blocks |= self.keys.take(tags.indices) >> 32
        runs = np.cumsum(np.diff(blocks, prepend=-1) != 0) - 1
        tags.data /= np.sqrt(np.bincount(runs, tags.data**2)).take(runs)
        vectors -= self.centre
        return Encoded(tags, np.nan_to_num(vectors, copy=False) @ self.axes)


def _entries(blocks: list[Block], frame: pd.DataFrame) -> list[np.ndarray]:
    found = [(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0))]
    for number, block in enumerate(blocks):
        if block.kind != "vector":
            rows, keys, values = entries_of(block, frame)
            found.append((rows.astype(np.int32), keys.astype(np.int64) | number << 32, values))
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def _vectors(blocks: list[Block], frame: pd.DataFrame) -> np.ndarray:
    found = [vectors_of(block, frame) for block in blocks if block.kind == "vector"]
    return found[0] if len(found) == 1 else np.hstack([np.empty((len(frame), 0), "f4"), *found])


def _axes(vectors: np.ndarray, blocks: list[Block]) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre, and principal axes along which each block has an equal say."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    if vectors.size == 0:
        return np.empty(0, np.float32), np.empty((0, 0), np.float32)
    sample = vectors[:: 1 + len(vectors) // _AXES_SAMPLES].astype(float)
    sample[:, np.isnan(sample).all(axis=0)] = 0
    scaler, variances = StandardScaler().fit(sample), []
    blocks = [block for block in blocks if block.kind == "vector"]
    stops = np.cumsum([block.knots[0] for block in blocks], dtype=int)
    for block, own in zip(blocks, np.split(scaler.var_, stops), strict=False):
        # Columns of their own may each have another unit.
        variances.append(own * len(own) if len(block.columns) > 1 else np.full(len(own), own.sum()))
    scales = (np.concatenate(variances) * len(blocks)).clip(1e-60) ** -0.5
    axes = np.diag(scales * (scaler.var_ > 0))
    if min(sample.shape) > _MOST_AXES:
        scaled = np.nan_to_num(sample - scaler.mean_) @ axes
        axes = axes @ PCA(_MOST_AXES, svd_solver="covariance_eigh").fit(scaled).components_.T
    return scaler.mean_.astype(np.float32), axes.astype(np.float32, order="C")
