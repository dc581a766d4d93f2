import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score
from surprise import NMF, SVD, AlgoBase, BaselineOnly, KNNBasic, SVDpp, accuracy

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, synthetic_ratings
from adaerror_surprise.metrics import evaluate, foreign, ndcg_at, precision_at, recall_at


class Table(AlgoBase):
    """Scores from a matrix, for users and items that are numbered from 0."""

    def __init__(self, scores):
        super().__init__()
        self.scores = np.asarray(scores, float)

    def estimate(self, u, i):
        return self.scores[self.trainset.to_raw_uid(u), self.trainset.to_raw_iid(i)]


def fitted_table(scores, seen=()):
    """An extra user has every item, and every user has an extra item."""
    n_users, n_items = np.shape(scores)
    rows = [(n_users, i) for i in range(n_items)] + [(u, n_items) for u in range(n_users)]
    train = Ratings.from_arrays(*zip(*rows, *seen, strict=True))
    return Table(np.pad(scores, (0, 1))).fit(train.to_trainset())


# User 0 ranks 1, 2, 3, 4 and wants 2 and 4. User 1 ranks 4, 3, 2, 1, 0 and wants 4.
WORKED = fitted_table([[9, 8, 7, 6, 5], [1, 2, 3, 4, 5]], seen=[(0, 0)])
WANTED = [(0, 2, 5.0), (0, 4, 3.0), (1, 4, 4.0)]
SECOND = 1 / np.log2(3)


@pytest.mark.parametrize(
    ("measure", "options", "expected"),
    [
        ("precision@2", {}, (1 / 2 + 1 / 2) / 2),
        ("precision@10", {}, (2 / 10 + 1 / 10) / 2),
        ("recall@2", {}, (1 / 2 + 1) / 2),
        ("hit_rate@1", {}, 1 / 2),
        ("mrr@1", {}, 1 / 2),
        ("MRR", {}, (1 / 2 + 1) / 2),
        ("map@2", {}, (1 / 4 + 1) / 2),
        ("map", {}, ((1 / 2 + 2 / 4) / 2 + 1) / 2),
        ("ndcg@2", {}, (SECOND / (1 + SECOND) + 1) / 2),
        ("auc", {}, (1 / 4 + 1) / 2),
        ("coverage@1", {}, 2 / 6),
        ("recall@2", {"threshold": 4}, 1),
        ("precision@1", {"threshold": 5}, 0),
        ("mrr", {"include_seen": True}, (1 / 3 + 1) / 2),
    ],
)
def test_worked_cases(measure, options, expected):
    assert evaluate(WORKED, WANTED, [measure], **options) == {
        measure.lower(): pytest.approx(expected)
    }


def test_the_papers_ndcg_divides_by_all_test_items():
    test = [(0, 1, 1.0), (0, 4, 1.0)]
    assert ndcg_at(WORKED, test, 1) == precision_at(WORKED, test, 1) == 1
    assert ndcg_at(WORKED, test, 1, ndcg_ideal="all") == pytest.approx(1 / (1 + SECOND))


def test_odd_test_rows():
    hit = (0, 1, 1.0)
    assert recall_at(WORKED, [hit, hit, (0, 0, 1.0), (0, 4, 0.0)], 1) == 1
    assert recall_at(WORKED, [hit, (0, "new", 1.0)], 1) == 0.5
    assert recall_at(WORKED, [hit, (0, "new", 1.0), ("new", 3, 1.0)], 1, drop_unknown=True) == 1
    assert recall_at(WORKED, [("new", 0, 1.0)], 1) == 1  # The most popular item.
    with pytest.raises(ValueError, match="No test row is relevant"):
        recall_at(WORKED, [(0, 0, 1.0)])
    with pytest.raises(ValueError, match="No test row is relevant"):
        recall_at(WORKED, [hit], threshold=9)


@given(st.integers(0, 999), st.integers(1, 45))
def test_agreement_with_scikit_learn(seed, n):
    rng = np.random.default_rng(seed)
    scores, relevant = rng.permutation(240).reshape(6, 40), rng.random((6, 40)) < 0.2
    relevant[:, 0], relevant[:, 1] = True, False
    test = [(u, i, 1.0) for u, i in np.argwhere(relevant).tolist()]
    ours = evaluate(fitted_table(scores), test, [f"ndcg@{n}", "map", "auc"])
    assert ours[f"ndcg@{n}"] == pytest.approx(ndcg_score(relevant, scores, k=n))
    assert ours["map"] == pytest.approx(
        average_precision_score(relevant, scores, average="samples")
    )
    assert ours["auc"] == pytest.approx(roc_auc_score(relevant, scores, average="samples"))
    tied = evaluate(fitted_table(scores // 60), test, "auc")["auc"]
    assert tied == pytest.approx(roc_auc_score(relevant, scores // 60, average="samples"))


@pytest.mark.parametrize("make", [AdaErrorSVD, AdaErrorTopN])
def test_measures_describe_the_lists_of_recommend(split, make):
    model = make(n_factors=8, random_state=0).fit(split[0])
    wanted = {(user, item) for user, item, _ in split[1]}
    lists = model.recommend_many({user for user, _ in wanted}, 5)
    hits = [pair in wanted for pair in zip(lists["user"], lists["item"], strict=True)]
    assert evaluate(model, split[1], ["precision@5", "coverage@5"]) == pytest.approx(
        {"precision@5": np.mean(hits), "coverage@5": lists["item"].nunique() / split[0].n_items}
    )


ALGORITHMS = [
    SVD(n_factors=4),
    SVD(n_factors=4, biased=False),
    NMF(n_factors=4),
    SVDpp(n_factors=4, n_epochs=3),
    BaselineOnly(verbose=False),
]


@pytest.mark.parametrize("algo", ALGORITHMS, ids=lambda algo: type(algo).__name__)
def test_the_fast_path_scores_as_the_algorithm_does(algo):
    train, users = synthetic_ratings(600, 40, 40), np.arange(30)
    fast = foreign.scorer_of(algo.fit(train.to_trainset()), train)
    assert not isinstance(fast, foreign.PairwiseScorer)
    differences = fast.scores(users) - foreign.PairwiseScorer(algo, train).scores(users)
    assert np.ptp(differences, axis=1).max() < 1e-5


def test_a_changed_estimate_gets_no_fast_path(split):
    class Reversed(BaselineOnly):
        def estimate(self, u, i):
            return -super().estimate(u, i)

    models = (make(verbose=False).fit(split[0].to_trainset()) for make in (BaselineOnly, Reversed))
    assert sum(evaluate(model, split[1], "auc")["auc"] for model in models) == pytest.approx(1)


@pytest.mark.parametrize(
    "algo", [*ALGORITHMS[:2], KNNBasic(verbose=False), AdaErrorSVD(), AdaErrorTopN(n_factors=4)]
)
def test_rating_measures_equal_surprises(split, algo):
    test = [*split[1], ("new", 3, 1.0), (3, "new", 2.0)]
    predictions = algo.fit(split[0].to_trainset()).test(test)
    names = ["rmse", "mae", "mse"] + ["fcp"] * (not isinstance(algo, AdaErrorTopN))
    expected = {name: getattr(accuracy, name)(predictions, verbose=False) for name in names}
    assert evaluate(algo, test, names) == pytest.approx(expected)


def test_a_nan_estimate_is_not_hidden():
    model = fitted_table([[np.nan, 1]])
    assert np.isnan(evaluate(model, [(0, 0, 1.0)], "rmse")["rmse"])
    with pytest.raises(ValueError, match="NaN"):
        ndcg_at(model, [(0, 0, 1.0)])


@pytest.mark.parametrize("name", ["ndgc@10", "precision", "recall@0", "map@x", "rmse@5", "auc@5"])
def test_bad_names_are_refused(name):
    with pytest.raises(ValueError, match=name):
        evaluate(WORKED, WANTED, [name])
