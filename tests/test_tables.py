"""The sparse kernels and the tables that they build, against dense NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from scipy.sparse import csr_array

from adaerror_surprise import kernels
from adaerror_surprise.engine import tables
from adaerror_surprise.kernels.sparse import Term, View, sums_at
from adaerror_surprise.learners.top_n import constants
from adaerror_surprise.learners.top_n.neighbours import fit_neighbours
from adaerror_surprise.learners.top_n.sequence import fit_sequence
from adaerror_surprise.scoring.limits import ItemSets
from adaerror_surprise.scoring.scorers import FactorForm
from adaerror_surprise.scoring.shortlist import Shortlist
from adaerror_surprise.threads import Threads

ONE = Threads(1)


def random_view(rng, n_rows, n_items, decay, has_values, longest=12):
    indptr = np.append(0, np.cumsum(rng.integers(longest, size=n_rows))).astype(np.int32)
    items = rng.integers(n_items, size=indptr[-1], dtype=np.int32)
    values = rng.random(len(items), np.float32) if has_values else None
    return View.of(indptr, items, values)._replace(decay=decay)


def dense(view, n_items):
    rows = np.zeros((len(view.first), n_items))
    for row, first, stop in zip(rows, view.first, view.stop, strict=True):
        for at in range(first, stop):
            if (fade := view.decay ** (stop - 1 - at)) >= 0.01:
                row[view.items[at]] += fade * (1 if view.values is None else view.values[at])
    return rows


def random_terms(rng, n_rows, n_items, density):
    """Return some, and their sum. Whole numbers let totals cancel to zero on the way."""
    terms = []
    for decay, has_values in ((1, False), (0.6, True), (0, False)):
        table = rng.integers(-1, 2, (n_items, n_items)) * (rng.random((n_items, n_items)) < density)
        view, scales = (
            random_view(rng, n_rows, n_items, decay, has_values),
            rng.random(n_rows, "f4"),
        )
        terms.append(Term(view, scales, csr_array(table.astype(np.float32))))
    return terms, sum(t.scales[:, None] * dense(t.view, n_items) @ t.table for t in terms)


@pytest.mark.parametrize("density", [0, 0.005, 0.05, 0.9])
def test_terms_add_up_as_dense_products_do(instruction_set, density):
    rng = np.random.default_rng(0)
    terms, expected = random_terms(rng, 70, 300, density)
    scores, (scales, biases) = rng.random((70, 300), "f4"), rng.random((2, 300), "f4")
    wanted = scores * scales + biases + expected
    kernels.vectorised.finish_scores(terms, scales, biases, scores)
    assert_allclose(scores, wanted, atol=1e-5)
    at = random_view(rng, 70, 300, 1, False, longest=200)
    found = sums_at(terms, 300, np.append(at.first, at.stop[-1]), at.items)
    assert_allclose(found, expected[at.cells()], atol=1e-5)


@pytest.mark.parametrize("density", [0.005, 0.05, 0.9])
def test_a_shortlist_with_terms_equals_a_sort_of_all_scores(instruction_set, density):
    rng, users = np.random.default_rng(0), np.arange(150, dtype=np.int32)
    terms, extra = random_terms(rng, 150, 300, density)
    pu, qi = (
        rng.normal(size=(n, 9)).astype("f4") * 0.7 ** np.arange(9, dtype="f4") for n in (150, 300)
    )
    scales, biases = rng.normal(size=(2, 300)).astype("f4")

    def personal(some):
        return pu[some], [Term(t.view.take(some), t.scales[some], t.table) for t in terms]

    seen, allowed = random_view(rng, 150, 300, 1, False), np.flatnonzero(rng.random(300) < 0.7)
    shortlist = Shortlist(FactorForm(pu, qi, biases, scales, personal), users, allowed).arrange()
    best, scores = shortlist.best(
        users, 8, ItemSets(users, np.insert(seen.stop, 0, 0).astype("i4"), seen.items)
    )
    expected = pu @ qi.T * scales + biases + extra
    expected[seen.cells()] = expected[:, np.setdiff1d(range(300), allowed)] = -np.inf
    assert_array_equal(best, np.argsort(-expected, axis=1)[:, :8])
    assert_allclose(scores, np.take_along_axis(expected, best, 1), atol=1e-4)


@given(
    st.integers(1, 60),
    st.integers(1, 70),
    st.sampled_from([0, 0.5, 1]),
    st.booleans(),
    st.integers(0, 99),
)
def test_each_row_keeps_its_largest_sums(n_items, most, decay, has_values, seed):
    rng = np.random.default_rng(seed)
    groups = np.append(0, np.cumsum(rng.integers(9, size=n_items))).astype(np.int32)
    view, ones = random_view(rng, groups[-1], n_items, decay, has_values), np.ones(groups[-1], "f4")
    scales = rng.integers(1, 3, n_items).astype(float)
    found = tables.largest_sums(groups, lambda run: (view.take(run), ones[run]), scales, most, ONE)
    rows = dense(view, n_items)
    sums = np.array([rows[a:b].sum(0) for a, b in pairwise(groups)]) * scales
    np.fill_diagonal(sums, 0)
    assert_allclose(found.toarray(), sums * (found.toarray() > 0), rtol=1e-5)
    assert_allclose(np.sort(found.toarray())[:, -most:], np.sort(sums)[:, -most:], rtol=1e-5)
    assert np.diff(found.indptr).max() <= most


@pytest.mark.parametrize("n_items", [16, 17, 30])
def test_neighbours_are_ridge_regressions_with_no_negative_weight(
    instruction_set, monkeypatch, n_items
):
    monkeypatch.setattr(constants, "SWEEPS", 200)
    rng = np.random.default_rng(0)
    liked = rng.random((120, n_items)) < rng.uniform(0.1, 0.6, n_items)
    found = fit_neighbours(*(side.astype(np.int32) for side in liked.nonzero()), liked.shape, ONE)
    rows = liked * np.maximum(liked.sum(axis=1, keepdims=True), 1) ** -0.2
    penalties = liked.sum(axis=0) ** 0.4
    penalties *= np.mean((rows**2).sum(axis=0) / penalties)
    for ridge, table in zip(constants.RIDGES, found.tables(), strict=True):
        for item in range(n_items):
            others = np.delete(np.arange(n_items), item)
            inputs = np.vstack([rows[:, others], np.diag(np.sqrt(ridge * penalties[others]))])
            expected = nnls(inputs, np.pad(rows[:, item], (0, len(others))))[0]
            assert_allclose(table.toarray()[others, item], expected, atol=1e-4)
        assert not table.diagonal().any()


def test_a_long_history_is_paired_only_in_part(monkeypatch):
    monkeypatch.setattr(constants, "LONGEST_HISTORY", 10)
    items = np.arange(90, dtype=np.int32)
    assert_array_equal(np.diff(fit_neighbours(0 * items, items, (1, 90), ONE).smooth.indptr), 9)


def test_tables_hold_only_the_most_popular_items(monkeypatch):
    monkeypatch.setattr(constants, "MOST_TABLE_ITEMS", 3)
    users, items = np.tril(np.ones((8, 8))).nonzero()
    items = np.int32([5, 1, 7, 0, 2, 3, 4, 6])[items]
    histories = View.of(np.append(0, np.cumsum(range(1, 9))).astype(np.int32), items)
    parts = (
        fit_neighbours(users.astype(np.int32), items, (8, 9), ONE),
        fit_sequence(histories, 9, ONE),
    )
    for table in (table for part in parts for table in part.tables()):
        assert table.shape == (9, 9)
        assert set(np.concatenate(table.nonzero())) == {5, 1, 7}


def test_the_sequence_counts_what_follows_within_each_history(instruction_set):
    histories = random_view(np.random.default_rng(0), 50, 20, 1, False, longest=30)
    found, counts = fit_sequence(histories, 20, ONE), np.bincount(histories.items)

    def following(decay):
        sums = np.zeros((20, 20))
        for first, stop in zip(histories.first, histories.stop, strict=True):
            for a, b in zip(*np.triu_indices(stop - first, 1), strict=True):
                if (fade := decay ** (b - a - 1)) >= 0.01:
                    sums[histories.items[first + a], histories.items[first + b]] += fade
        return sums * (1 - np.eye(20))

    for table, sums in zip(
        (found.near, found.far, found.before),
        (following(0.5), following(0.8), following(0.8).T),
        strict=True,
    ):
        assert_allclose(table.toarray(), sums / (counts[:, None] + constants.DOUBT), rtol=1e-4)
