"""A Parquet file, or a folder of them, as one table."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from ..columns import STORED_INDEX, Columns, row_number
from ..frames import chosen_columns, plain_column
from ..roles import ROLES, role_of

# These formats keep files that a later change has replaced, and only their own logs say which.
_VERSIONED = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/version-hint.text": "Iceberg"}


def open_dataset(source: str | list[str], filesystem: Any = None) -> ds.Dataset:
    """Give it every column that any file has, and the names of folders as text."""
    found = ds.dataset(source, format="parquet", filesystem=filesystem, partitioning="hive")
    for marker, form in _VERSIONED.items() if isinstance(source, str) else ():
        if found.filesystem.get_file_info(f"{source}/{marker}").type != pa.fs.FileType.NotFound:
            raise ValueError(
                f"{source} is a {form} table, whose folder also holds outdated files. Read it with "
                f"a {form} library, and pass the frame to Ratings.from_frame."
            )
    if not found.files:
        raise ValueError(f"{source} holds neither Parquet files nor the Netflix Prize's.")
    schemas = [fragment.physical_schema for fragment in found.get_fragments()]
    schemas += [pa.schema((name, pa.int64()) for name in ranges_in(each)) for each in schemas]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    keys = pa.schema(
        (name, schema.field(name).type if name in schema.names else pa.string())
        for name in found.partitioning.schema.names
        if name not in schema.names or any(f"/{name}=" in file for file in found.files)
    )
    schema = pa.unify_schemas([schema, keys]).remove_metadata()
    whole = ds.dataset(
        source, schema, "parquet", found.filesystem, ds.partitioning(keys, flavor="hive")
    )
    fragments = sorted(whole.get_fragments(), key=lambda fragment: _by_number(fragment.path))
    return ds.FileSystemDataset(fragments, schema, whole.format, whole.filesystem)


def ranges_in(schema: pa.Schema) -> dict[str, range]:
    """Of an index that counts evenly, such as users 0, 1, 2, pandas stores only the bounds."""
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    return {
        level["name"]: range(level["start"], level["stop"], level["step"])
        for level in levels
        if isinstance(level, dict) and role_of(level["name"]) in ROLES
    }


def read_fragment(fragment: ds.Fragment, schema: pa.Schema) -> pa.Table:
    table = fragment.to_table(schema, _real_names(schema))
    for name, ids in ranges_in(fragment.physical_schema).items():
        cells = pa.array(ids, schema.field(name).type)
        table = table.set_column(table.column_names.index(name), name, cells)
    return table


def _real_names(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if not re.fullmatch(STORED_INDEX, name)]


def _by_number(path: str) -> list[Any]:
    """Later rows win, so part.10 must follow part.9."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split("([0-9]+)", path))]


def parquet_columns(dataset: ds.Dataset, wanted: dict[str, Any], file: str) -> Columns:
    names, files = _real_names(dataset.schema), list(dataset.get_fragments())
    if any(ranges_in(file.physical_schema) for file in files):
        dataset = ds.dataset([read_fragment(file, dataset.schema) for file in files])

    def column_at(n: int, rows: slice | None = None) -> pd.Series:
        table = dataset.head(rows.stop, [names[n]]) if rows else dataset.to_table([names[n]])
        return plain_column(table.column(0))

    columns = chosen_columns(names, wanted, column_at)
    columns.locate = lambda row: f"{row_number(row)} of {file}"
    return columns
