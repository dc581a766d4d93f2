"""Business rules give exactly the best list that they allow."""

import copy
import pickle
from collections import Counter

import logs
import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_array_equal
from oracles import sets_of

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings
from adaerror_surprise.scoring.limits import ItemSets, Limits, select_best
from adaerror_surprise.scoring.scorers import FactorForm
from adaerror_surprise.scoring.shortlist import Shortlist

N_USERS, N_ITEMS = 150, 700


def greedy(ranked, n, groups, per_group):
    taken, counts = [], Counter()
    for item in ranked:
        counts[group := groups.get(item, -1)] += 1
        if group < 0 or counts[group] <= per_group:
            taken.append(item)
    return taken[:n]


@pytest.mark.parametrize("n_groups", [0, 3, 90])
@pytest.mark.parametrize("share", [None, 0.01, 0.5])
def test_both_kernels_equal_a_greedy_walk(instruction_set, n_groups, share):
    rng = np.random.default_rng(n_groups)
    pu, qi = (rng.integers(-2, 3, (n, 6)).astype(np.float32) for n in (N_USERS, N_ITEMS))
    excluded, rows = rng.random(N_ITEMS) < 0.2, rng.integers(-1, 40, (2, N_USERS), np.int32)
    groups = rng.integers(-(n_groups > 3), n_groups or 1, N_ITEMS, np.int32)
    offered, struck = rng.random((40, N_ITEMS)) < (share or 1), rng.random((40, N_ITEMS)) < 0.3
    sets = share and sets_of(offered, rows[0]), sets_of(struck, rows[1])
    limits = Limits(excluded, groups if n_groups else None, 2, *sets)

    expected = np.full((N_USERS, 10), -1)
    for user, (own, barred) in enumerate(rows.T):
        allowed = ~excluded & (share is None or (offered[own] & (own >= 0)))
        allowed &= ~(struck[barred] & (barred >= 0))
        ranked = [item for item in np.argsort(-qi @ pu[user], kind="stable") if allowed[item]]
        best = greedy(ranked, 10, dict(enumerate(groups)) if n_groups else {}, 2)
        expected[user, : len(best)] = best
    assert_array_equal(select_best(pu @ qi.T, 10, limits)[0], expected)
    users = np.arange(N_USERS, dtype=np.int32)
    shortlist = Shortlist(FactorForm(pu, qi), users, np.flatnonzero(~excluded)).arrange()
    assert_array_equal(shortlist.best(users, 10, ItemSets.nothing(N_USERS), limits)[0], expected)


@pytest.fixture(scope="module", params=[AdaErrorSVD, AdaErrorTopN])
def model(request, ratings):
    return request.param(8, random_state=0).fit(ratings)


def items_by_user(table):
    return table.groupby("user", sort=False)["item"].agg(list).to_dict()


STOCK = {3: list(range(0, 200, 2)), 4: [5, 6, "gone"], "new": list(range(1, 200, 2)), 5: []}
BLOCKED = {3: list(range(0, 200, 3)), 9: [1]}
AISLES = {item: item % 4 for item in range(190)}


def test_all_rules_together(model):
    expected = {}
    for user, stock in STOCK.items():
        allowed = set(stock) - set(BLOCKED.get(user, ()))
        ranked = [item for item, _ in model.recommend(user, 200) if item in allowed]
        expected[user] = greedy(ranked, 10, AISLES, 3)
    rules = {"candidates": STOCK, "exclude": BLOCKED, "groups": AISLES, "per_group": 3}
    for given in (rules, {"candidates": pickle.loads(pickle.dumps(model.prepare_filter(**rules)))}):
        assert items_by_user(model.recommend_many(**given)) | {5: []} == expected
        assert [item for item, _ in model.recommend(3, **given)] == expected[3]
        assert model.recommend(7, **given) == []


def test_every_form_of_a_rule_by_user_gives_the_same(model):
    stock = {3: [5, 6, 7], 4: [6, 8]}
    series = pd.Series(stock).rename_axis("customer_id")
    frame = series.explode().astype(int).reset_index(name="sku")
    arrays = {str(user): np.array(items) for user, items in stock.items()}
    for given in (
        series,
        frame,
        frame[["sku", "customer_id"]],
        polars.from_pandas(frame),
        arrays,
        Ratings.from_frame(frame),
    ):
        for name in ("candidates", "exclude"):
            found, expected = (model.recommend_many([3, 4], **{name: g}) for g in (given, stock))
            pd.testing.assert_frame_equal(found, expected)


def test_rules_hold_for_newcomers_neighbours_and_files(model, tmp_path):
    rules = {"candidates": range(100), "groups": pd.Series(AISLES).astype(str), "per_group": 1}
    prepared = model.prepare_filter(**rules)
    for listed, whole in (
        (model.recommend_for({7: 5}, **rules), model.recommend_for({7: 5}, 200)),
        (model.similar_items(7, candidates=prepared), model.similar_items(7, 200)),
    ):
        assert list(dict(listed)) == greedy([i for i, _ in whole if i < 100], 10, AISLES, 1)
    model.recommend_many(exclude=BLOCKED, to_parquet=tmp_path / "lists", **rules)
    expected = model.recommend_many(exclude=BLOCKED, **rules)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "lists"), expected)


def test_a_prepared_filter_keeps_its_own_copy_and_follows_updates():
    model, stock = AdaErrorTopN(8, random_state=0).fit(logs.pairs()), np.array([5, 6, 9_000])
    prepared = model.prepare_filter(stock)
    stock[:] = 0
    larger = copy.copy(model).partial_fit([(1, 9_000, 1)])
    for each, expected in ((model, {5, 6}), (larger, {5, 6, 9_000}), (model, {5, 6})):
        assert set(dict(each.recommend(3, candidates=prepared, include_seen=True))) == expected


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"candidates": {150: 0, 160: 5}}, "0 or False"),
        ({"candidates": pd.Series([500, 0, 7], ["150", "160", "170"])}, "0 or False"),
        ({"exclude": {150: False, 160: True}}, "0 or False"),
        ({"exclude": pd.Series([1, 1, 0], [150, 160, 170], name="banned")}, "could be the items"),
        ({"exclude": pd.Series([True, None], [150, 160])}, "blanks"),
        ({"groups": AISLES}, "together"),
        ({"per_group": 2}, "together"),
        ({"groups": AISLES, "per_group": 0}, "per_group must"),
        ({"groups": [1, 2], "per_group": 1}, "dict or a Series"),
        ({"groups": {"tea": 1}, "per_group": 1}, "names none of the model's items"),
        ({"groups": {3: ["a", "b"]}, "per_group": 1}, "one group"),
        ({"groups": pd.Series(["a", "b"], [3, 3]), "per_group": 1}, "more than one group"),
        ({"candidates": pd.DataFrame({"item": [1], "price": [2]})}, "no column of users"),
    ],
)
def test_bad_rules_are_refused(model, rules, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.recommend_many(**rules)


def test_rules_for_nobody_known_get_a_warning(model):
    with pytest.warns(UserWarning, match="none of the users"):
        model.recommend_many([3], exclude={f"u{n}": [1] for n in range(9)})
    with pytest.warns(UserWarning, match="none of the items of candidates"):
        model.prepare_filter(list("abcdef"))


def test_amounts_in_stock_and_stray_spaces_are_understood(model):
    for stock in (pd.Series([500, 900], ["150", "160"]), [" 150", "160 "]):
        assert set(dict(model.recommend(3, candidates=stock, include_seen=True))) == {150, 160}


def test_ids_that_lost_their_leading_zeros_are_refused():
    model = AdaErrorTopN(4).fit(logs.pairs().map("{:03}".format))
    for rules in (
        {"exclude": [500, 7]},
        {"candidates": {"003": ["500", "7"]}},
        {"exclude": {7: ["500"]}},
        {"groups": {500: "a", 7: "a"}, "per_group": 1},
    ):
        with pytest.raises(ValueError, match="the id 7, which the model knows only with leading"):
            model.recommend("003", **rules)
    for job in (model.recommend_for, model.forget):
        with pytest.raises(ValueError, match="leading zeros"):
            job([500, 7])
    assert len(model.recommend("003", candidates=[500, "007", 9_999], include_seen=True)) == 2
