import numpy as np
import pytest
from numpy.testing import assert_array_equal

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN
from adaerror_surprise.cold_start import LassoNet, question_curve

pytest.importorskip("matplotlib").use("agg")

from adaerror_surprise import plots  # noqa: E402


@pytest.mark.parametrize(
    ("make", "column"), [(AdaErrorSVD, "valid_rmse"), (AdaErrorTopN, "valid_ndcg")]
)
def test_a_models_plots_show_its_numbers(ratings, make, column):
    model = make(n_factors=4, random_state=0).fit(ratings)
    _, held_out = plots.plot_learning_curves(model).lines
    assert_array_equal(held_out.get_ydata(), model.history_[column])
    assert sum(bar.get_height() for bar in plots.plot_noise(model).patches) == len(ratings)


def test_optimizers_get_a_curve_each(ratings):
    lines = plots.plot_optimizers(ratings, ["sgd", "adam"], n_epochs=4).lines
    assert [(line.get_label(), len(line.get_ydata())) for line in lines] == [
        ("sgd", 4),
        ("adam", 4),
    ]
    assert lines[0].get_ydata()[-1] != lines[1].get_ydata()[-1]


def test_the_cold_start_plots(ratings):
    curve = question_curve(ratings, n_questions=[0, 3], n_draws=1)
    assert_array_equal(plots.plot_question_curve(curve).lines[1].get_ydata(), curve["popular"])
    pytest.importorskip("torch")
    X = np.random.default_rng(0).normal(size=(80, 3))
    network = LassoNet(hidden_layer_sizes=(4,), path_multiplier=2, random_state=0).fit(X, X[:, 1])
    assert_array_equal(plots.plot_path(network).lines[0].get_xdata(), network.path_["n_features"])
    ax = plots.plot_importances(network, ["a", r"$\b{$", "c"], n=2)
    ax.figure.canvas.draw()
    assert ax.get_yticklabels()[-1].get_text() == r"$\b{$"
    assert ax.patches[-1].get_width() == network.feature_importances_.max()
