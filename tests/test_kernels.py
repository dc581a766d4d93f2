import importlib
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import PlainSgd

from adaerror_surprise import kernels
from adaerror_surprise.engine import schedule as schedule_module
from adaerror_surprise.engine import sgd as sgd_module
from adaerror_surprise.engine.adjacency import Adjacency
from adaerror_surprise.engine.device import CPU
from adaerror_surprise.engine.schedule import build_schedule
from adaerror_surprise.engine.sgd import Sgd, Side, Step
from adaerror_surprise.kernels import picking
from adaerror_surprise.scoring.limits import NO_LIMITS
from adaerror_surprise.threads import Threads

STEPS = [
    Step("constant", 0.02),
    Step("adaerror", 0.05, 1e-3, 0.5),
    Step("two_rate", 0.02, threshold=0.7),
    Step("adagrad", 0.03, epsilon=1e-3),
    Step("adadelta", 1.0, epsilon=1e-5),
    Step("rmsprop", 0.003, epsilon=1e-3),
    Step("adam", 0.003, epsilon=1e-3),
]


def random_schedule(shape, n_entries, rng, device=CPU):
    # Squaring makes some rows far busier than others, and repeats some pairs.
    users, items = ((rng.random(n_entries) ** 2 * n).astype(np.int32) for n in shape)
    return users, items, build_schedule(users, items, shape, rng, Threads(2), device=device)


def random_problem(n_factors, full, shape=(60, 45), n_entries=700, device=CPU):
    rng = np.random.default_rng(0)
    *_, schedule = random_schedule(shape, n_entries, rng, device)
    users, items = (Side(n, n_factors) for n in shape)
    sgd = Sgd(schedule, users, items, rng.standard_normal(n_entries, np.float32), biased=full)
    for side in sgd.sides:
        size = (len(side.rows), n_factors)
        side.factors[:, :n_factors] = rng.normal(0, 0.1, size)
        side.rows["penalty"] = 0.05
        if full:
            side.priors = kernels.padded_zeros(*size)
            side.priors[:, :n_factors] = rng.normal(0, 0.1, size)
            for name in ("bias", "bias_prior", "bias_rate", "bias_penalty", "rate", "penalty"):
                side.rows[name] = rng.random(size[0])
    if full:
        sgd.weights = rng.choice(np.float32([0, 0.5, 1, 2]), n_entries)
        sgd.accumulators[::7] = sgd_module.HELD_OUT
    return sgd


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(schedule_module, "_count_groups", lambda n, *_: round((n / 80) ** 0.5) or 1)


def assert_follows_oracle(sgd, step):
    oracle, k = PlainSgd(sgd), sgd.users.n_factors
    for shifts in ([0, 1, 2], [2, 0, 1]):
        loss = sgd.run_epoch(step, np.array(shifts), Threads(2))
        assert loss == pytest.approx(oracle.run_epoch(step, shifts), rel=1e-4)
    for side, plain in zip(sgd.sides, (oracle.users, oracle.items), strict=True):
        assert_allclose(side.factors[:, :k], plain.values[:, :-1], atol=2e-5)
        assert_allclose(side.rows["bias"], plain.values[:, -1], atol=2e-5)
        assert not side.factors[:, k:].any()
    assert_allclose(sgd.accumulators, oracle.accumulators, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.rule)
@pytest.mark.parametrize(("n_factors", "full"), [(0, True), (5, False), (37, True), (150, False)])
def test_an_epoch_equals_its_entries_taken_in_turn(instruction_set, step, n_factors, full):
    assert_follows_oracle(random_problem(n_factors, full), step)


@pytest.mark.parametrize("loss", ["exponential", "logistic", "hinge"])
def test_the_ranking_losses(instruction_set, loss):
    sgd = random_problem(20, full=False)
    sgd.loss, sgd.targets = loss, np.sign(sgd.targets)
    for side in sgd.sides:
        side.factors *= 5
    assert_follows_oracle(sgd, STEPS[1])


@given(st.integers(1, 150), st.integers(0, 160), st.integers(0, 99))
def test_select_best_is_a_stable_sort(n_items, n, seed):
    scores = np.random.default_rng(seed).choice(np.float32([-np.inf, -1, 0, 2, 3.5]), (3, n_items))
    for name in kernels.SUPPORTED:
        best, best_scores = np.empty((3, n), np.int32), np.empty((3, n), np.float32)
        module = importlib.import_module(f"adaerror_surprise.kernels.{name}")
        module.select_best(scores, NO_LIMITS, best, best_scores)
        for line, chosen in zip(scores, best, strict=True):
            order = [i for i in np.argsort(-line, kind="stable") if line[i] > -np.inf]
            assert chosen.tolist() == (order + [-1] * n)[:n]


def test_the_shrink_never_passes_the_prior(instruction_set):
    sgd = random_problem(8, full=True)
    for side in sgd.sides:
        side.rows["penalty"] = side.rows["bias_penalty"] = 1e4
    assert_follows_oracle(sgd, STEPS[0])


def test_threads_and_split_calls_give_the_same_bits(monkeypatch):
    def train(n_threads):
        sgd = random_problem(16, full=True, shape=(500, 700), n_entries=20_000)
        with Threads(n_threads) as threads:
            losses = [sgd.run_epoch(STEPS[1], np.arange(16), threads) for _ in range(5)]
        return losses, [array.tobytes() for array in sgd.state()]

    alone = train(1)
    assert train(2) == alone
    monkeypatch.setattr(sgd_module, "_FLOATS_PER_CALL", 1e5)
    assert train(7) == alone


def test_denormals_work_again_after_an_epoch(instruction_set):
    random_problem(8, full=False).run_epoch(STEPS[0], np.arange(3), Threads(1))
    assert (np.float32(1e-38) / np.float32(100)).view(np.uint32) > 0


@given(st.integers(1, 80), st.integers(1, 80), st.integers(1, 3000), st.integers(0, 99))
def test_a_schedule_holds_each_entry_once_and_shares_no_row(n_users, n_items, n_entries, seed):
    users, items, plan = random_schedule((n_users, n_items), n_entries, np.random.default_rng(seed))
    assert_array_equal(np.sort(plan.positions), np.arange(n_entries))
    assert_array_equal(plan.users, plan.user_slots[users[plan.positions]])
    assert_array_equal(plan.items, plan.item_slots[items[plan.positions]])
    user_groups, item_groups, n_visited = {}, {}, 0
    for row, column in np.ndindex(plan.n_groups, plan.n_groups):
        first, stop = plan.bounds[row, column]
        while first < stop:
            size = int(plan.batch_sizes[first])
            batch = slice(first, first + size)
            assert 1 <= size == len(set(plan.users[batch])) == len(set(plan.items[batch])) <= 16
            assert {user_groups.setdefault(u, row) for u in plan.users[batch]} == {row}
            assert {item_groups.setdefault(i, column) for i in plan.items[batch]} == {column}
            first, n_visited = first + size, n_visited + size
        assert first == stop
    assert n_visited == n_entries


@pytest.mark.parametrize("width", [0, 1, 7, 64, 100])
def test_pair_dots(instruction_set, width):
    rng = np.random.default_rng(0)
    left, right = (rng.standard_normal((n, width), np.float32) for n in (9, 11))
    rows, columns = (rng.integers(n, size=23, dtype=np.int32) for n in (9, 11))
    dots = kernels.pair_dots(left, rows, right, columns)
    assert_allclose(dots, (left[rows] * right[columns]).sum(axis=1), atol=1e-4)
    assert kernels.vectorised.one_dot(left, rows[5], right, columns[5]) == dots[5]
    with pytest.raises(IndexError):
        kernels.pair_dots(left[:2], rows, right, columns)


@pytest.mark.parametrize("width", [16, 80])
def test_sum_rows(instruction_set, width):
    rng = np.random.default_rng(0)
    rows, partners = (rng.integers(n, size=200, dtype=np.int32) for n in (30, 20))
    matrix = np.zeros((33, 20))
    np.add.at(matrix, (rows, partners), 1)
    source, scales = rng.standard_normal((20, width), np.float32), rng.random(33, np.float32)
    out = np.full((33, width), np.nan, np.float32)
    Adjacency(rows, partners, 33).sum(source, scales, out, Threads(2))
    assert_allclose(out, scales[:, None] * (matrix @ source), atol=1e-5)


def test_the_instruction_set_can_be_chosen_but_not_invented():
    def chosen(name):
        code = "from adaerror_surprise import kernels; print(kernels.vectorised.__name__)"
        environment = os.environ | {"ADAERROR_INSTRUCTION_SET": name}
        return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)

    assert chosen("baseline").stdout.strip().endswith(b"baseline")
    assert b"this processor runs" in chosen("mmx").stderr


@pytest.mark.parametrize("name", sorted({"avx2", "avx512"} - {*kernels.SUPPORTED}))
def test_code_that_this_processor_cannot_run_is_not_imported(name):
    with pytest.raises(ImportError):
        importlib.import_module(f"adaerror_surprise.kernels.{name}")


def sorted_prox(skip, first, step, m):
    """The LassoNet paper's algorithm, for one feature."""
    sizes, norm = np.append(np.sort(np.abs(first))[::-1], 0), np.linalg.norm(skip)
    for s in range(len(sizes)):
        shrunk = max(0, norm + m * sizes[:s].sum() - step) / (1 + s * m**2)
        if m * shrunk >= sizes[s] or m == 0:
            return shrunk * skip / norm, first.clip(-m * shrunk, m * shrunk)


@given(st.integers(0, 999), st.floats(0, 30), st.sampled_from([0, 0.1, 1, 10]))
def test_the_hierarchical_prox(seed, step, m):
    rng = np.random.default_rng(seed)
    skip, first = rng.normal(0, rng.lognormal(-1, 2, (6, 1)), (6, 19)), rng.normal(0, 0.3, (6, 9))
    expected = np.array(
        [np.hstack(sorted_prox(*rows, step, m)) for rows in zip(skip, first, strict=True)]
    )
    for name in kernels.SUPPORTED:
        entry = np.hstack([skip, first], dtype=np.float32)
        module = importlib.import_module(f"adaerror_surprise.kernels.{name}")
        total = module.hierarchical_prox(entry, 19, step, m)
        assert_allclose(entry, expected, rtol=1e-4, atol=1e-4)
        assert total == pytest.approx(np.linalg.norm(entry[:, :19], axis=1).sum(), rel=1e-4)


def test_the_prox_keeps_its_constraint_from_a_skip_of_zero():
    entry = np.float32([[0, 0, 1, -2]])
    kernels.vectorised.hierarchical_prox(entry, 2, 0.1, 3)
    assert np.abs(entry[0, 2:]).max() == pytest.approx(3 * np.linalg.norm(entry[0, :2]))
    assert entry[0, :2].any()


PAIRS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=60)


def columns_of(pairs):
    return np.array(pairs, np.int32).reshape(-1, 2).T.copy()


@given(PAIRS, PAIRS)
def test_picking_and_splicing_equal_numpy(pairs, few):
    users, items = columns_of(pairs)
    among = [n for n, pair in enumerate(pairs) if pair in few]
    assert set(among) <= set(picking.maybe_among(users, items, *columns_of(few)).tolist())
    is_wanted = np.isin(np.arange(10), columns_of(few)[0])
    assert_array_equal(picking.entries_of(users, is_wanted), np.flatnonzero(is_wanted[users]))
    for column in (items, users / 3):
        expected = np.append(np.delete(column, among), [7, 8])
        assert_array_equal(picking.spliced(column, np.array(among, np.int32), [7, 8]), expected)


def test_the_hashes_rule_out_most_other_pairs():
    users, items = np.indices((300, 300), np.int32).reshape(2, -1)
    few = users[::97].copy(), items[::97].copy()
    assert len(picking.maybe_among(users, items, *few)) < len(few[0]) + 0.04 * len(users)


def test_fetching_ahead_changes_no_bit(instruction_set, monkeypatch):
    results = []
    for is_scattered in (False, True):
        monkeypatch.setattr(schedule_module.Schedule, "is_scattered", is_scattered)
        sgd = random_problem(37, full=True)
        sgd.run_epoch(STEPS[1], np.arange(sgd.schedule.n_groups), Threads(1))
        results.append(sgd.schedule.sum_partners(1, sgd.users.factors, Threads(1)))
    assert_array_equal(*results)
    assert results[0].any()
