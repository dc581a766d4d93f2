"""The columns of pandas, Polars and Arrow frames, and of sparse matrices."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy

from .columns import SAMPLE_ROWS, Columns, choose_columns
from .roles import role_of

_FEWEST_ROWS = 5  # A frame seldom holds its row numbers as a column, so that takes more proof.


def as_pandas(frame: Any) -> pd.DataFrame | None:
    """Return any library's frame as pandas', or None for what is not a frame."""
    if isinstance(frame, pd.DataFrame):
        return frame
    if not (hasattr(frame, "columns") or hasattr(frame, "schema")):
        return None
    import narwhals  # It is slow to import.

    other = narwhals.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(other, narwhals.DataFrame):
        return None
    return other.to_arrow().to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def plain_column(cells: Any) -> pd.Series:
    """Return an Arrow column in pandas' own types, with large integers still exact."""
    import pyarrow as pa

    if str(cells.type) in ("string", "large_string", "string_view"):
        cells = cells.cast(pa.large_string()).dictionary_encode()
    elif pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.dictionary(pa.int32(), cells.type.value_type))
    return cells.to_pandas(integer_object_nulls=True, date_as_object=False)


def frame_columns(frame: Any, wanted: dict[str, Any]) -> Columns:
    table = as_pandas(frame)
    if table is None:
        kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
        raise TypeError(f"Expected a pandas, Polars or Arrow frame that is in memory, not {kind}.")
    names = table.columns.tolist()
    # A named index is a column too, unless it only numbers the rows.
    levels = [
        name
        for name in table.index.names
        if name is not None
        and name not in names
        and (name in wanted.values() or str(name).lower() not in ("id", "row", "index"))
        and (role_of(name) or not isinstance(table.index, pd.RangeIndex))
    ]
    shifted = {  # A position still counts the frame's own columns.
        role: column + len(levels) if isinstance(column, int) and column not in names else column
        for role, column in wanted.items()
    }

    def column_at(n: int, rows: slice | None = None) -> pd.Series:
        part = table if rows is None else table.iloc[rows]
        if n < len(levels):
            return pd.Series(part.index.get_level_values(levels[n]))
        name = names[n - len(levels)]
        column = part[name] if names.count(name) == 1 else part.iloc[:, n - len(levels)]
        is_arrow = isinstance(column.dtype, pd.ArrowDtype)
        return plain_column(column.array.__arrow_array__()) if is_arrow else column

    return chosen_columns(levels + names, shifted, column_at)


def chosen_columns(
    names: Sequence[Hashable], wanted: dict[str, Any], column_at: Callable[..., pd.Series]
) -> Columns:
    def sample(n: int) -> list[Any]:
        return column_at(n, slice(SAMPLE_ROWS)).tolist()

    chosen = choose_columns(names, wanted, sample, _FEWEST_ROWS)
    cells = {role: column_at(n) for role, n in chosen.items()}
    return Columns(cells, {role: names[n] for role, n in chosen.items()})


def sparse_columns(matrix: Any, keeps_repeats: bool) -> Columns:
    if not scipy.sparse.issparse(matrix) or matrix.ndim != 2:
        raise TypeError(f"Expected a SciPy sparse matrix, not {type(matrix).__name__}.")
    is_padded = matrix.format in ("bsr", "dia")
    if is_padded or not keeps_repeats:
        matrix = matrix.tocsr()
        if is_padded or not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        if is_padded:
            matrix.eliminate_zeros()
    entries = matrix.tocoo()
    return Columns({"user": entries.row, "item": entries.col, "rating": np.asarray(entries.data)})
