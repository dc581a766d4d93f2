"""What each command does. The docstrings are its help."""

import ast
import contextlib
import os
import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from surprise import SVD, Dataset
from surprise.builtin_datasets import BUILTIN_DATASETS
from tqdm.auto import tqdm

from .. import AdaErrorSVD, AdaErrorTopN, Ratings, load, synthetic_ratings
from ..checks import check_count
from ..chunks import chunks
from ..data import IdMap
from ..data.columns import AUTO
from ..data.reading import RowsWarning
from ..data.roles import ROLES
from ..data.summary import size_of, summarise
from ..models import Drift
from ..persistence import check_holds_only_a_model
from ..serving.estimates import UNKNOWN_SIDES
from .messages import say
from .output import check_writable, emit

_USERS_PER_STEP = 20_000
_TITLES = {"ml-100k": "u.item", "ml-1m": "movies.dat"}


def compare(options: Namespace) -> None:
    """Print AdaErrorSVD beside Surprise's SVD; for counts or events, AdaErrorTopN beside a rule."""
    from ..baselines import Popular, Trending  # scikit-learn and SciPy are slow to import.
    from ..model_selection import KFold, ShuffleSplit, TimeSplit, comparison

    label = options.data or "Synthetic ratings (seeded; not a real data set)"
    data = synthetic_ratings() if options.data is None else _read(options)
    seed, folds = options.seed, options.folds
    cv: Any = ShuffleSplit(1, 0.1, None, seed) if folds is None else KFold(folds, seed)
    split = "one 90/10 split" if folds is None else f"{folds} folds"
    models, measures = [AdaErrorSVD(random_state=seed), SVD(random_state=seed)], ["rmse", "mae"]
    if data.kind != "ratings":
        models, measures = [AdaErrorTopN(random_state=seed), Popular()], ["ndcg@10", "recall@10"]
        if data.log.timestamps is not None:
            cv, split = TimeSplit(folds or 1, 0.1), "new items in the latest tenth"
            models.append(Trending())
    elif data.time_range is not None and np.ptp(data.time_range):
        split += "; only AdaErrorSVD can use the times"
    with contextlib.redirect_stdout(None):  # Its progress is wanted, but not its printed table.
        table = comparison.compare(models, data, measures, cv, verbose=sys.stderr.isatty())
    title = f"{label}: {size_of(data)}; {split}"
    emit(table.reset_index(), options, lambda _: f"{title}\n{comparison.format_comparison(table)}")


def train(options: Namespace) -> None:
    """Fit a model and save it. The file holds the ratings, unless --serving-only."""
    check_writable(options.model, options.data)
    check_holds_only_a_model(options.model)
    model = _fitted(options, checkpoint=options.checkpoint)
    data = model.data_
    model.set_params(verbose=False).save(
        options.model, options.serving_only, with_lists=not options.no_lists
    )
    say(f"Saved {type(model).__name__}, fitted on {size_of(data)}, to {options.model}.")


def lists(options: Namespace) -> None:
    """Go from a file of ratings or events to each user's best items, saving no model."""
    check_writable(options.output, options.titles)
    _list_for_users(_fitted(options), options)


def recommend(options: Namespace) -> None:
    """List the best items that users have not seen."""
    model = _load(options)
    if not options.history:
        _list_for_users(model, options)
        return
    if options.users:
        raise ValueError("Give users or --history, not both.")
    history = _history(options.history, model.data_.items)
    rules = _rules(options, model.data_.items)
    listed = model.recommend_for(history, options.n, **rules)
    emit(_titled(_ranked(listed, "item", "score"), "item", options), options)


def predict(options: Namespace) -> None:
    """Estimate ratings, or for a top-N model percentiles."""
    model, users, items = _load(options), [options.data], [options.one_item]
    times: Any = None if options.time is None else [options.time]
    if times and options.one_item is None:
        raise ValueError("--time is for one user and item. A file has its times in a column.")
    if options.one_item is None:
        options.no_ratings = True
        options.no_times |= model.model_.find(Drift) is None
        options.duplicates, options.no_event_types = "keep", True
        pairs = _read(options)
        users = pd.Categorical.from_codes(pairs.user_codes, pairs.users.ids)
        items = pd.Categorical.from_codes(pairs.item_codes, pairs.items.ids)
        times = pairs.timestamps
    table = pd.DataFrame(
        {"user": users, "item": items, "estimate": model.predict_many(users, items, times=times)}
    )
    if options.std:
        if not hasattr(model, "predict_std"):
            raise ValueError(f"--std needs a model of ratings, not {type(model).__name__}.")
        table["std"] = model.predict_std(users, items)
    kinds = 2 * (model.data_.users.codes(users) < 0) + (model.data_.items.codes(items) < 0)
    labels = [label or "" for pair in UNKNOWN_SIDES for label in pair]
    table["unknown"] = pd.Categorical.from_codes(kinds, labels)
    emit(_titled(table, "item", options), options)


def similar(options: Namespace) -> None:
    """List the items, or users, whose factors are most alike."""
    model = _load(options)
    side, find = ("user", model.similar_users) if options.users else ("item", model.similar_items)
    table = pd.concat(
        _ranked(find(key, options.n), "similar", "cosine").assign(**{side: key})
        for key in options.ids
    )[[side, "similar", "rank", "cosine"]]
    emit(table if options.users else _titled(table, "similar", options), options)


def noise(options: Namespace) -> None:
    """List the ratings, users or items that the model found hardest to believe."""
    check_count("-n", options.n)
    table = _load(options).noise_report(options.by)[: options.n or None]
    emit(_titled(table, "item", options), options)


def onboard(options: Namespace) -> None:
    """List the items to ask a new user about."""
    from ..cold_start import ItemSelector  # scikit-learn is slow to import.

    check_writable(options.output, options.titles)
    selector = ItemSelector(options.n, options.method, candidates=options.candidates)
    _note_unknown(options.candidates or [], (data := _read(options)).items, "items are ignored")
    items = selector.set_params(random_state=options.seed).fit(data).items_
    if options.titles is None and options.data in _TITLES and _is_builtin(options.data):
        titles = Path(BUILTIN_DATASETS[options.data].path).with_name(_TITLES[options.data])
        options.titles, options.encoding = titles if titles.exists() else None, "latin-1"
    table = pd.DataFrame({"rank": range(1, len(items) + 1), "item": items})
    emit(_titled(table, "item", options), options)


def _fitted(options: Namespace, **fitting: Any) -> Any:
    data = _read(options)
    top_n = options.task == "top-n" or (options.task is None and data.feedback.zero_is_no)
    model = (AdaErrorTopN if top_n else AdaErrorSVD)(random_state=options.seed)
    model.set_params(**{"verbose": sys.stderr.isatty()} | dict(map(_setting, options.set)))
    return model.fit(data, **fitting)


def _list_for_users(model: Any, options: Namespace) -> None:
    users = options.users or model.data_.users.ids
    _note_unknown(options.users, model.data_.users, "users get the popular items")
    rules, steps = _rules(options, model.data_.items), chunks(len(users), _USERS_PER_STEP)
    table = pd.concat(
        model.recommend_many(users[step], options.n, **rules)
        for step in tqdm(steps, delay=1, disable=None, leave=False)
    )
    emit(_titled(table, "item", options), options)


def _rules(options: Namespace, items: IdMap) -> dict[str, Any]:
    _note_unknown(options.exclude or [], items, "items are ignored")
    return {"exclude": options.exclude, "include_seen": options.include_seen, "by": options.by}


def _is_builtin(name: str) -> bool:
    return name in BUILTIN_DATASETS and not Path(name).is_file()


def _read(options: Namespace) -> Ratings:
    with warnings.catch_warnings(action="ignore", category=RowsWarning):  # The summary says it.
        data = _load_data(options)
    say("Read {}.".format("\n  ".join(summarise(data))))
    return data


def _load_data(options: Namespace) -> Ratings:
    name = options.data
    if _is_builtin(name):
        try:
            return Ratings.from_dataset(Dataset.load_builtin(name, prompt=False), kind=options.kind)
        except OSError as error:
            raise OSError(f"{name} is not on this machine and did not download: {error}") from None
    from ..data.io.files import Layout  # PyArrow is slow to import.

    check_writable(getattr(options, "output", None), name)
    keys = (*ROLES, "kind", "dropna", "duplicates", "date_format", "decimal", *Layout._fields)
    given = {key: value for key in keys if (value := getattr(options, key)) is not None}
    given |= {key: int(given[key]) for key in ROLES if given.get(key, "").isdecimal()}
    given |= {"weights": dict(map(_weight, options.weight))} if options.weight else {}
    given |= {"rating": None} if options.no_ratings else {}
    given |= {"timestamp": None} if options.no_times else {}
    given |= {"event": None} if options.no_event_types else {}
    return Ratings.from_file(name, **given)


def _load(options: Namespace) -> Any:
    check_writable(options.output, options.model, options.titles)
    return load(options.model)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, such as n_factors=32, not {text!r}.")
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


def _history(entries: list[str], items: IdMap) -> Any:
    history: Any = entries
    if any("=" in entry and items.code(entry) < 0 for entry in entries):
        pairs = (entry.rpartition("=") if "=" in entry else (entry, "", "") for entry in entries)
        history = {item: rating for item, _, rating in pairs}
    _note_unknown(list(history), items, "items are ignored")
    return history


def _note_unknown(given: list[str], ids: IdMap, outcome: str) -> None:
    unknown = [key for key in given if ids.code(key) < 0]
    if files := [key for key in unknown if os.path.isfile(os.path.expanduser(key))]:
        raise ValueError(f"Give ids, not a file. Write $(cat {files[0]}) for its lines.")
    if unknown:
        say(f"note: these unknown {outcome}: {', '.join(unknown)}")


def _ranked(listed: list[tuple[Any, float]], key: str, value: str) -> pd.DataFrame:
    table = pd.DataFrame(listed, columns=[key, value])
    table.insert(1, "rank", range(1, len(table) + 1))
    return table


def _titled(table: pd.DataFrame, column: str, options: Namespace) -> pd.DataFrame:
    if options.titles is None or column not in table:
        return table
    from ..data.io.files import Layout, read_titles

    layout = Layout(encoding=options.encoding)
    if options.titles == vars(options).get("data"):
        layout = Layout(*(getattr(options, key) for key in Layout._fields))
    titles = read_titles(Path(options.titles).expanduser(), layout, options.title or AUTO)
    found = table[column].astype(str).map(titles)
    if len(found) and found.isna().all():
        say(f"note: {options.titles} has a title for none of these ids.")
    return table.assign(title=found.fillna("").to_numpy())
