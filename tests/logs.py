"""Small logs with one planted pattern each, as frames of user, item and time."""

import numpy as np
import pandas as pd

START, DAYS = pd.Timestamp("2024-01-01"), 100


def _frame(users, items, days):
    times = START + pd.to_timedelta((np.asarray(days) * 86_400).astype(int), "s")
    frame = pd.DataFrame({"user": users, "item": items, "time": times})
    return frame.sort_values("time", kind="stable", ignore_index=True)


def fashions(n_events=12_000, seed=0):
    """Item n comes out on day n / 2 and fades in a week. New users keep arriving."""
    rng = np.random.default_rng(seed)
    days = rng.uniform(0, DAYS, n_events)
    items = np.abs(2 * days - rng.exponential(10, n_events)).astype(int)
    users = (rng.random(n_events) * (200 + 15 * days)).astype(int)
    return _frame(users, items, days).drop_duplicates(["user", "item"], ignore_index=True)


def walks(n_users=600, n_items=150, length=12, seed=0):
    """Item n + 1 mostly follows item n, from a random start."""
    rng = np.random.default_rng(seed)
    steps = np.where(
        rng.random((n_users, length)) < 0.8, 1, rng.integers(n_items, size=(n_users, length))
    )
    items = (rng.integers(n_items, size=(n_users, 1)) + steps.cumsum(axis=1)) % n_items
    days = rng.uniform(0, DAYS, (n_users, 1)) + np.arange(length) / 100
    return _frame(np.repeat(np.arange(n_users), length), items.ravel(), days.ravel())


def habits(n_users=200, n_items=300, n_events=12_000, seed=0):
    """Half of a user's events are of three staples, which they change on day 50."""
    rng = np.random.default_rng(seed)
    users, days = rng.integers(n_users, size=n_events), rng.uniform(0, DAYS, n_events)
    staples = rng.integers(n_items, size=(2, n_users, 3))
    usual = staples[(days > 50).astype(int), users, rng.integers(3, size=n_events)]
    others = (n_items * rng.random(n_events) ** 2).astype(int)
    return _frame(users, np.where(rng.random(n_events) < 0.5, usual, others), days)


def pairs(n_users=1500, n_pairs=300, seed=0):
    """Items 2n and 2n + 1 come together: more patterns than a few factors can hold. No times."""
    rng = np.random.default_rng(seed)
    firsts = 2 * rng.integers(n_pairs, size=(n_users, 3))
    items = np.hstack([firsts, firsts + 1]).ravel()
    frame = pd.DataFrame({"user": np.repeat(np.arange(n_users), 6), "item": items})
    return frame.drop_duplicates(ignore_index=True)


def tastes(n_users=400, n_items=250, seed=0):
    """Users of town n % 5 take, and like, the items of that genre. Also return both tables."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(n_users), 16)
    genres = np.where(rng.random(len(users)) < 0.7, users % 5, rng.integers(5, size=len(users)))
    items = 5 * rng.integers(n_items // 5, size=len(users)) + genres
    log = pd.DataFrame({"user": users, "item": items}).drop_duplicates(ignore_index=True)
    tables = (
        pd.DataFrame({name: [f"{name} {n % 5}" for n in range(size)]}).rename_axis(side)
        for side, name, size in (("item", "genre", n_items), ("user", "town", n_users))
    )
    return log, *tables


def baskets(n_baskets=4_000, seed=0):
    """Items 2n and 2n + 1 are bought together, and half of all baskets have the staple 300."""
    rng = np.random.default_rng(seed)
    firsts = 2 * rng.integers(150, size=(n_baskets, 2))
    items = np.hstack([firsts, firsts + 1, np.full((n_baskets, 1), 300)])
    numbers, places = np.nonzero(rng.random(items.shape) < [1, 1, 0.3, 0.3, 0.5])
    users, days = rng.integers(60, size=n_baskets), rng.uniform(0, DAYS, n_baskets)
    return _frame(users[numbers], items[numbers, places], days[numbers])
