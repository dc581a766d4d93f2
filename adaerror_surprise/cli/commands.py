"""The commands that print lists and reports. The docstrings are their help."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
from surprise.builtin_datasets import BUILTIN_DATASETS
from tqdm.auto import tqdm

from ..checks import check_count
from ..chunks import chunks
from ..models import Drift
from ..serving.estimates import UNKNOWN_SIDES
from . import inputs
from .inputs import titled
from .messages import say
from .output import check_writable, emit
from .upkeep import fitted

_USERS_PER_STEP = 20_000
_TITLES = {"ml-100k": "u.item", "ml-1m": "movies.dat"}


def lists(options: Namespace) -> None:
    """Go from a file of ratings or events to each user's best items, saving no model."""
    check_writable(options.output, options.titles)
    _list_for_users(fitted(options), options)


def recommend(options: Namespace) -> None:
    """List the best items that users have not seen."""
    model = inputs.read_model(options)
    if not (options.history or options.feature):
        _list_for_users(model, options)
        return
    if options.users or options.time:
        raise ValueError(
            "--history and --feature are for someone new, with no users and no --time."
        )
    rules = inputs.rules(model.data_, options)
    if any(isinstance(rule, pd.DataFrame) for rule in rules.values()):
        raise ValueError("For someone new, the rules must be lists of items, with no users.")
    listed = _method(model, "recommend_for")(
        inputs.history(options.history or [], model.data_.items),
        options.n,
        include_seen=options.include_seen,
        by=options.by,
        features=dict(inputs.pair("--feature", text) for text in options.feature) or None,
        **rules,
    )
    emit(titled(_ranked(listed, "item", "score"), "item", options), options)


def predict(options: Namespace) -> None:
    """Estimate ratings, or for a top-N model percentiles."""
    model, users, items = inputs.read_model(options), [options.data], [options.one_item]
    times: Any = None if options.time is None else [options.time]
    if times and options.one_item is None:
        raise ValueError("--time is for one user and item. A file has its times in a column.")
    if options.one_item is None:
        options.no_ratings = True
        options.no_times |= model.model_.find(Drift) is None
        options.duplicates, options.no_event_types = "keep", True
        pairs = inputs.read_data(options)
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
    emit(titled(table, "item", options), options)


def similar(options: Namespace) -> None:
    """List the items, or users, whose factors are most alike."""
    model = inputs.read_model(options)
    side, rules = "user" if options.users else "item", inputs.rules(model.data_, options)
    if rules and (options.users or any(isinstance(r, pd.DataFrame) for r in rules.values())):
        raise ValueError("Here the rules are for similar items, and must be lists of items.")
    find = _method(model, f"similar_{side}s")
    only = {"candidates": model.prepare_filter(**rules)} if rules else {}
    table = pd.concat(
        _ranked(find(key, options.n, **only), "similar", "cosine").assign(**{side: key})
        for key in options.ids
    )[[side, "similar", "rank", "cosine"]]
    emit(table if options.users else titled(table, "similar", options), options)


def explain(options: Namespace) -> None:
    """Say what an item's score in a user's list is made of."""
    check_count("-n", options.n)
    model = inputs.read_model(options)
    inputs.note_unknown([options.user], model.data_.users, "users get the popular items")
    table = model.explain(options.user, options.item, time=options.time, by=options.by)
    if 0 < options.n < len(table):
        rest = pd.DataFrame({"signal": ["all others"], "contribution": 0.0})
        rest["contribution"] = table["contribution"][options.n :].sum()
        table = pd.concat([table[: options.n], rest])
    emit(titled(table, "item", options), options)


def vectors(options: Namespace) -> None:
    """Write the items' vectors, or the users', for an index that searches by inner product."""
    table = _method(inputs.read_model(options), "vectors")(options.for_lists)[
        0 if options.users else 1
    ]
    emit(titled(table.rename(columns=str).reset_index(), "item", options), options)


def noise(options: Namespace) -> None:
    """List the ratings, users or items that the model found hardest to believe."""
    check_count("-n", options.n)
    table = _method(inputs.read_model(options), "noise_report")(options.by)[: options.n or None]
    emit(titled(table, "item", options), options)


def onboard(options: Namespace) -> None:
    """List the items to ask a new user about."""
    from ..cold_start import ItemSelector  # scikit-learn is slow to import.

    check_writable(options.output, options.titles)
    data, chosen = inputs.read_data(options), options.candidates
    chosen = chosen and inputs.ids(chosen, {"item": data.items}, options, "are ignored")
    selector = ItemSelector(options.n, options.method, candidates=chosen)
    items = selector.set_params(random_state=options.seed).fit(data).items_
    if options.titles is None and options.data in _TITLES and inputs.is_builtin(options.data):
        titles = Path(BUILTIN_DATASETS[options.data].path).with_name(_TITLES[options.data])
        options.titles, options.encoding = titles if titles.exists() else None, "latin-1"
    table = pd.DataFrame({"rank": range(1, len(items) + 1), "item": items})
    emit(titled(table, "item", options), options)


def _method(model: Any, name: str) -> Any:
    if not hasattr(model, name):
        raise ValueError(f"A saved {type(model).__name__} cannot do that.")
    return getattr(model, name)


def _list_for_users(model: Any, options: Namespace) -> None:
    known, rules = model.data_.users, inputs.rules(model.data_, options)
    prepared = model.prepare_filter(**rules)
    users = known.ids if prepared.users is None else prepared.users
    if options.users:
        users = inputs.ids(options.users, {"user": known}, options, "get the popular items")
    settings = {name: getattr(options, name) for name in ("n", "include_seen", "time", "by")}
    steps = chunks(len(users), _USERS_PER_STEP) or [slice(0)]
    table = pd.concat(
        model.recommend_many(users[step], candidates=prepared, **settings)
        for step in tqdm(steps, delay=1, disable=None, leave=False)
    )
    if n_cold := table["user"][table["fallback"]].nunique():
        say(f"note: {n_cold:,} users are unknown or kept nothing, and got the popular items.")
    emit(titled(table, "item", options), options)


def _ranked(listed: list[tuple[Any, float]], key: str, value: str) -> pd.DataFrame:
    table = pd.DataFrame(listed, columns=[key, value])
    table.insert(1, "rank", range(1, len(table) + 1))
    return table
