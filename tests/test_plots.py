import matplotlib
import pytest
from numpy.testing import assert_array_equal

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, plots

matplotlib.use("agg")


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
