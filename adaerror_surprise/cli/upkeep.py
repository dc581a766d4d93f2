"""The commands that write a model file. The docstrings are their help."""

import sys
import warnings
from argparse import Namespace
from typing import Any

from .. import load
from ..data import Ratings
from ..data.appending import RowsAgainWarning
from ..data.coercion import options_like
from ..data.columns import MissingColumn
from ..data.summary import size_of
from ..persistence import check_holds_only_a_model
from . import inputs
from .messages import say
from .output import check_writable


def train(options: Namespace) -> None:
    """Fit a model and save it. The file holds the ratings, unless --serving-only."""
    check_writable(options.model, options.data)
    check_holds_only_a_model(options.model)
    model = fitted(options, checkpoint=options.checkpoint)
    model.set_params(verbose=False).save(
        options.model, options.serving_only, with_lists=not options.no_lists
    )
    say(f"Saved {type(model).__name__}, fitted on {size_of(model.data_)}, to {options.model}.")


def fitted(options: Namespace, **fitting: Any) -> Any:
    model = inputs.estimator_for(data := inputs.read_data(options), options)
    return model.set_params(verbose=model.verbose or sys.stderr.isatty()).fit(data, **fitting)


def update(options: Namespace) -> None:
    """Take new events, or new items' features, into a saved model without a refit."""
    if options.data is None and options.item_features is None:
        raise ValueError("Give a file of new events, or --item-features.")
    model = _opened(options)
    if not hasattr(model, "add_items" if options.item_features else "partial_fit"):
        raise ValueError(f"A saved {type(model).__name__} cannot be updated. Fit it again.")
    if options.item_features is not None:
        model.add_items(inputs.features(options.item_features, "item", model.data_.items, options))
    if options.data is not None:
        events = _new_events(model.data_, options)
        try:
            with warnings.catch_warnings(action="error", category=RowsAgainWarning):
                model.partial_fit(events)
        except RowsAgainWarning as warning:
            raise ValueError(f"{warning} Give only the events since the last update.") from None
    _save(model, options)


def _new_events(old: Ratings, options: Namespace) -> Ratings:
    """Read the file as the training data was read, unless the options or its columns differ."""
    names = set(old.feedback.recipe.names.values() if old.feedback.recipe else ())
    while True:
        try:
            return inputs.read_data(options, **options_like(old.feedback, names) or {})
        except MissingColumn as error:
            if error.column not in names:
                raise
            names.remove(error.column)


def forget(options: Namespace) -> None:
    """Erase users from a saved model."""
    model = _opened(options)
    n_users, known = model.data_.n_users, {"user": model.data_.users}
    with warnings.catch_warnings(action="ignore"):  # The note says it.
        model.forget(inputs.ids(options.users, known, options, "cannot be erased"))
    if model.data_.n_users == n_users:
        raise ValueError(
            f"Nobody was erased. Its users are like {model.data_.users.ids.item(0)!r}."
        )
    say(f"Erased {n_users - model.data_.n_users:,} of {n_users:,} users.")
    _save(model, options)


def _opened(options: Namespace) -> Any:
    options.to = options.to or options.model
    check_writable(options.to)
    check_holds_only_a_model(options.to)
    return load(options.model)


def _save(model: Any, options: Namespace) -> None:
    """Keep the file's form: with or without its rows, and with or without its ranker."""
    is_serving_only, has_lists = len(model.data_) == 0, model.model_.ranker.value is not None
    model.save(options.to, is_serving_only, with_lists=has_lists)
    n_users, n_items = model.data_.shape
    say(f"Saved it, with {n_users:,} users and {n_items:,} items, to {options.to}.")
