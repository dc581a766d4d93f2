"""New events on top of old, without merging all the old again."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..kernels import picking
from .log import Log
from .ratings import Ratings
from .times import in_common

_FEWEST_AGAIN, _SHARE_AGAIN = 20, 0.3  # With times in whole days, some events repeat by chance.


class Appended(NamedTuple):
    data: Ratings  # Its rows are the old ones less `replaced`, and then those new or changed.
    replaced: np.ndarray


class RowsAgainWarning(UserWarning):
    """New events that look like old ones sent a second time."""


def appended(old: Ratings, new: Ratings) -> Appended:
    """Codes stay as they are. The latest rating of a pair wins, and counts and events add up."""
    if old.kind == "ratings" and not new.has_ratings:
        raise ValueError("The new rows need a rating column, like the training data.")
    if new.kind not in (old.kind, "events"):
        raise ValueError(
            f"The new rows are {new.kind}, but the model was fitted on {old.kind}. If they are the "
            f"same, load them as a Ratings with kind={old.kind!r}."
        )
    users, user_codes = old.users.extended(new.users)
    items, item_codes = old.items.extended(new.items)
    rule, scale = old.feedback.rule, old.declared_scale and old.rating_scale
    # A rule that the caller chose for the new rows settles their own repeats.
    events = new.log if new.duplicates in ("keep", new.feedback.rule) else new.rows
    old_log, old_rows, events = _on_one_clock(old, events.recoded(user_codes, item_codes))
    if old.kind != "ratings" and new.log.timestamps is not None:
        _warn_if_sent_again(old_log, events)
    data = Ratings(users, items, old_log.joined(events), old.feedback, old.duplicates, scale)

    # Most rows are ruled out by a small table of hashes, which is faster than a look-up.
    codes = events.user_codes, events.item_codes
    suspects = picking.maybe_among(old_rows.user_codes, old_rows.item_codes, *codes)
    keys = data.pair_keys(old_rows.user_codes[suspects], old_rows.item_codes[suspects])
    replaced = suspects[pd.Index(keys).isin(data.pair_keys(*codes))]
    touched = old_rows.take(replaced).joined(events)
    if rule == "last":  # A pair whose new ratings are all older than its own stays as it is.
        is_news = touched.latest_of_pairs(data.shape) >= len(replaced)
        touched, replaced = touched.take(is_news), replaced[is_news[: len(replaced)]]
    added = touched.merged(data.shape, rule)

    if old.rows is old.log and len(replaced) == 0 and len(added) == len(events):
        return Appended(data._knowing(rows=data.log), replaced)
    rows = old_rows.joined(added, lambda own, more: picking.spliced(own, replaced, more))
    return Appended(data._knowing(rows=rows), replaced)


def _warn_if_sent_again(old: Log, events: Log) -> None:
    if old.timestamps is None or events.timestamps is None:
        return
    logs = old.take(old.timestamps >= events.timestamps.min()), events
    if len(logs[0]) < _FEWEST_AGAIN:
        return
    known, given = (pd.util.hash_pandas_object(pd.DataFrame(log.columns()), False) for log in logs)
    if (n_again := int(given.isin(known).sum())) >= max(_FEWEST_AGAIN, _SHARE_AGAIN * len(given)):
        warnings.warn(
            f"{n_again:,} of the {len(given):,} new events are in the model already, with the same "
            "time and value. Taken in again, they count twice.",
            RowsAgainWarning,
            stacklevel=5,
        )


def _on_one_clock(old: Ratings, events: Log) -> tuple[Log, Log, Log]:
    """Return the old log, the old rows and the events, all with times of one type or with none."""
    if old.log.timestamps is None or old.timestamps is None:
        return old.log, old.rows, replace(events, timestamps=None)
    given = events.timestamps
    if given is None:  # They have just happened.
        given = np.full(len(events), old.log.timestamps.max())
    old_times, times = in_common(old.log.timestamps, given)
    return (
        replace(old.log, timestamps=old_times),
        replace(old.rows, timestamps=old.timestamps.astype(times.dtype, copy=False)),
        replace(events, timestamps=times),
    )
