"""From the command line's words and files to the library's arguments."""

import ast
import os
import re
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
from surprise import Dataset
from surprise.builtin_datasets import BUILTIN_DATASETS

from .. import AdaErrorSVD, AdaErrorTopN, Ratings, load
from ..data import IdMap
from ..data.columns import AUTO
from ..data.reading import RowsWarning
from ..data.roles import ROLES
from ..data.summary import summarise
from ..engine.backends import device_named
from .messages import say
from .output import check_writable

_MOST_NAMED = 10  # Of the unknown ids in a note.


def is_builtin(name: str) -> bool:
    return name in BUILTIN_DATASETS and not Path(name).is_file()


def read_data(options: Namespace, **defaults: Any) -> Ratings:
    # A missing GPU is refused before the wait for a large file.
    device_named(_settings(options).get("device", "cpu"))
    with warnings.catch_warnings(action="ignore", category=RowsWarning):  # The summary says it.
        data = _load_data(options, defaults)
    say("Read {}.".format("\n  ".join(summarise(data))))
    return data


def _settings(options: Namespace) -> dict[str, Any]:
    return dict(pair("--set", text) for text in getattr(options, "set", ()))


def _load_data(options: Namespace, defaults: dict[str, Any]) -> Ratings:
    name = options.data
    if is_builtin(name):
        try:
            return Ratings.from_dataset(Dataset.load_builtin(name, prompt=False), kind=options.kind)
        except OSError as error:
            raise OSError(f"{name} is not on this machine and did not download: {error}") from None
    from ..data.io.files import Layout  # PyArrow is slow to import.

    keys = (*ROLES, "kind", "rating_scale", "dropna", "duplicates", "date_format", "decimal")
    given = {k: v for k in (*keys, *Layout._fields) if (v := getattr(options, k)) is not None}
    given |= {key: int(given[key]) for key in ROLES if given.get(key, "").isdecimal()}
    given |= {"weights": dict(map(_weight, options.weight))} if options.weight else {}
    given |= {"rating": None} if options.no_ratings else {}
    given |= {"timestamp": None} if options.no_times else {}
    given |= {"event": None} if options.no_event_types else {}
    return Ratings.from_file(_input(name, options), **defaults | given)


def _input(name: str, options: Namespace) -> Path:
    for output in ("output", "model") if "data" in options else ("output",):
        check_writable(getattr(options, output, None), name)
    return Path(name).expanduser()


def read_model(options: Namespace) -> Any:
    check_writable(options.output, options.model, options.titles)
    return load(options.model)


def estimator_for(data: Ratings, options: Namespace) -> Any:
    """Return the model that suits the data, not yet fitted."""
    top_n = options.task == "top-n" or (options.task is None and data.feedback.zero_is_no)
    params = {"random_state": options.seed} | _settings(options)
    for side, known in (("user", data.users), ("item", data.items)):
        if (name := getattr(options, f"{side}_features")) is not None:
            params[f"{side}_features"] = features(name, side, known, options)
    return (AdaErrorTopN if top_n else AdaErrorSVD)().set_params(**params)


def features(name: str, side: str, known: IdMap, options: Namespace) -> pd.DataFrame:
    from ..data.io.files import Layout
    from ..data.io.side_tables import read_features

    table = read_features(_input(name, options), Layout(encoding=options.encoding), side, known)
    n_known, columns = (known.codes(table.index) >= 0).sum(), ", ".join(table.columns[:_MOST_NAMED])
    more = f" and {table.shape[1] - _MOST_NAMED} more" * (table.shape[1] > _MOST_NAMED)
    say(f"Read {len(table):,} rows, {n_known:,} of known {side}s, with {columns}{more}.")
    return table


def ids(words: list[str], known: dict[str, IdMap], options: Namespace, outcome: str) -> Any:
    """Take ids, or files of them, of the last side of `known`. Pairs come as a frame."""
    *_, side = known
    words = [part for word in words for part in _parts(word, known[side])]
    is_file = [known[side].code(w) < 0 and os.path.exists(os.path.expanduser(w)) for w in words]
    found, pairs = [word for word, is_it in zip(words, is_file, strict=True) if not is_it], []
    if lost := [word for word in found if known[side].code(word) < 0 and _is_like_a_file(word)]:
        raise ValueError(f"There is no file, and no {side}, called {lost[0]!r}.")
    for name in (word for word, is_it in zip(words, is_file, strict=True) if is_it):
        from ..data.io.files import Layout
        from ..data.io.side_tables import read_ids

        table = read_ids(_input(name, options), Layout(encoding=options.encoding), known)
        if table.shape[1] > 1:
            pairs.append(table.astype(str))
        else:
            found += table[side].tolist()
        say(f"Read {len(table):,} {'pairs of user and item' if pairs else side + 's'} from {name}.")
    if pairs and found:
        raise ValueError("One option takes either items for everyone or pairs of user and item.")
    result = pd.concat(pairs) if pairs else found
    note_unknown(result[side].unique() if pairs else found, known[side], f"{side}s {outcome}")  # type: ignore[call-overload]
    return result


def _parts(word: str, known: IdMap) -> list[str]:
    parts = word.split(",")
    return parts if known.code(word) < 0 and known.codes(parts).max() >= 0 else [word]


def _is_like_a_file(word: str) -> bool:
    return re.search(r"\w\.[a-z]{2,7}$", word, re.IGNORECASE) is not None and "@" not in word


def rules(data: Ratings, options: Namespace) -> dict[str, Any]:
    """Return the arguments of `prepare_filter`, for those rules that were given."""
    known, found = {"user": data.users, "item": data.items}, {}
    for name in ("candidates", "exclude"):
        if (words := getattr(options, name, None)) is not None:
            found[name] = ids(words, known, options, "are ignored")
    if options.groups is not None:
        table = features(options.groups, "item", data.items, options)
        names = [n for n in table if options.group is None or n.lower() == options.group.lower()]
        if len(names) != 1:
            raise ValueError(f"Choose the groups with --group among {list(table)!r:.300}.")
        found["groups"] = table[names[0]]
    elif options.group is not None:
        raise ValueError("--group names a column of the file that --groups gives.")
    return found | ({} if options.per_group is None else {"per_group": options.per_group})


def history(entries: list[str], items: IdMap) -> Any:
    found: Any = entries
    if any("=" in entry and items.code(entry) < 0 for entry in entries):
        pairs = (entry.rpartition("=") if "=" in entry else (entry, "", "") for entry in entries)
        found = {item: rating for item, _, rating in pairs}
    note_unknown(list(found), items, "items are ignored")
    return found


def pair(flag: str, text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{flag} takes NAME=VALUE, not {text!r}.")
    try:
        return name, ast.literal_eval(value.capitalize() if value.isalpha() else value)
    except (ValueError, SyntaxError):
        return name, value


def _weight(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    try:
        return name, float(weight if name else "")
    except ValueError:
        raise ValueError(f"--weight takes TYPE=NUMBER, such as purchase=5, not {text!r}.") from None


def note_unknown(given: Any, known: IdMap, outcome: str) -> None:
    unknown = [str(key) for key, code in zip(given, known.codes(given), strict=True) if code < 0]
    if unknown:
        more = f" and {len(unknown) - _MOST_NAMED:,} more" * (len(unknown) > _MOST_NAMED)
        say(f"note: these unknown {outcome}: {', '.join(unknown[:_MOST_NAMED])}{more}")


def titled(table: pd.DataFrame, column: str, options: Namespace) -> pd.DataFrame:
    if options.titles is None or column not in table:
        return table
    from ..data.io.files import Layout, read_titles

    layout = Layout(encoding=options.encoding)
    if options.titles == vars(options).get("data"):
        layout = Layout(*(getattr(options, key) for key in Layout._fields))
    titles = read_titles(Path(options.titles).expanduser(), layout, options.title or AUTO)
    found = table[column].astype(str).map(titles)
    if table[column].notna().any() and found.isna().all():
        say(f"note: {options.titles} has a title for none of these ids.")
    return table.assign(title=found.fillna("").to_numpy())
