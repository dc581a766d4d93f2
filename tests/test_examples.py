"""The example scripts, run as a user would."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from adaerror_surprise import synthetic_ratings

EXAMPLES = Path(__file__).parents[1] / "examples"
STUDIES = [path for path in sorted(EXAMPLES.glob("reproduce/*.py")) if "Study(" in path.read_text()]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    synthetic_ratings(6_000, 60, 220).to_frame().to_csv("r.csv", index=False)

    def run(script, *arguments):
        monkeypatch.syspath_prepend(script.parent)
        monkeypatch.setattr(sys, "argv", [str(script), *arguments])
        runpy.run_path(str(script), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("choose_a_model", "'rmse': 0."),
        ("nightly_lists", "basket: [("),
        ("welcome_a_user", "model: [("),
    ],
)
def test_a_job(run, name, output):
    assert output in run(EXAMPLES / f"{name}.py", "r.csv")


@pytest.mark.parametrize("script", STUDIES, ids=lambda path: path.stem)
def test_a_reproduction_reports_and_resumes(run, script, monkeypatch):
    if "lassonet" in script.name:
        pytest.importorskip("torch")
    arguments = "r.csv", "--splits=1", "--epochs=2", "--jobs=1"
    printed = run(script, *arguments)
    (table,) = Path("results/r.csv").glob("*.csv")
    assert pd.read_csv(table).iloc[-1].notna().sum() > 1
    monkeypatch.setattr("adaerror_surprise.estimators.base.Estimator.fit", None)
    assert run(script, *arguments) == printed
