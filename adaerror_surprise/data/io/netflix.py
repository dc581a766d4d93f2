"""The Netflix Prize's layout: a line "film:", and then "user,rating,date" for each rating."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..columns import AUTO, Auto, Columns

PLACES = {"user": 0, "rating": 1, "timestamp": 2}


def files_in(folder: Path) -> list[Path]:
    """The original has a file for each film, and Kaggle's copy has four."""
    return sorted(folder.glob("mv_*.txt")) or sorted(folder.glob("combined_data_*.txt"))


def is_netflix(sample: str) -> bool:
    """A title such as "2024:" above another table is not enough."""
    return re.match(r"\s*(\d+:\s+)+\d+,\d?,\d+[-/.]\d+[-/.]\d+", sample) is not None


def squared(text: str) -> str:
    """Give the films' lines as many fields as the ratings'."""
    return text.replace(":\n", ":,,\n")


def spread_films(table: Columns, wanted: dict[str, Any]) -> Columns:
    """Turn the films' lines, which were read as users, into a column."""
    if not all(column is None or isinstance(column, Auto) for column in wanted.values()):
        raise ValueError("The columns of a Netflix Prize file cannot be chosen.")
    columns, locate = table.cells, table.locate
    labels = columns["user"]
    is_film = np.append(labels.categories.str.fullmatch("[0-9]+:"), False)[labels.codes]
    lines = np.flatnonzero(is_film)
    sizes = np.diff(lines, append=len(labels)) - 1
    films = pd.Categorical(labels[lines].astype(str)).rename_categories(lambda label: label[:-1])
    kept = {role: column[~is_film] for role, column in columns.items() if wanted[role] is AUTO}

    def locate_rating(row: int) -> str:
        return locate(row + int(np.searchsorted(np.cumsum(sizes), row, "right")) + 1)

    return Columns(kept | {"item": films.repeat(sizes)}, {}, locate_rating, table.n_skipped)
