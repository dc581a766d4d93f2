"""Each user's very next item, and the time of one epoch of RecTools' SASRec."""

import subprocess
import tempfile
import venv
from functools import partial
from pathlib import Path

from adaerror_surprise import AdaErrorTopN, Ratings
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.model_selection import LeaveLastOut

from .by_time import OURS, without_times
from .common import available, duration, header, load, row, timed

MEASURES = ["hit_rate@10", "ndcg@10"]
LONGEST = {"ml-1m-sequences": 200, "beauty": 50}  # The sequence lengths of SASRec's papers.
# RecTools needs older NumPy and pandas, and so an environment of its own.
SASREC = """
import sys, time
import pandas as pd
from rectools.dataset import Dataset
from rectools.models import SASRecModel
frame = pd.read_csv(sys.argv[1], header=0, names=["user_id", "item_id", "weight", "datetime"])
data = Dataset.construct(frame.assign(datetime=pd.to_datetime(frame["datetime"], unit="s")))
model = SASRecModel(n_factors=64, n_heads=1, session_max_len=int(sys.argv[2]), epochs=1)
started = time.perf_counter()
model.fit(data)
print(time.perf_counter() - started)
"""


def rectools_python(folder: Path) -> Path:
    venv.create(folder, with_pip=True)
    peers = ["rectools[torch]==0.19.0", "torch"]
    subprocess.check_call([folder / "bin/pip", "install", "--quiet", *peers])
    return folder / "bin/python"


def sasrec_epoch(python: Path, train: Ratings, longest: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        train.to_frame().to_csv(Path(folder, "train.csv"), index=False)
        command = [python, "-c", SASREC, "train.csv", str(longest)]
        return float(subprocess.check_output(command, cwd=folder).split()[-1])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        python = rectools_python(Path(folder))
        header("Data", "Model", *MEASURES, "Fit")
        for name in available(LONGEST):
            train, test = next(LeaveLastOut().split_ratings(load(name)))
            for label in ("Default", "No sequence", "No factors", "No times"):
                model = AdaErrorTopN(
                    signals=OURS.get(label, "auto"), horizon="next", random_state=0
                )
                data = without_times(train) if label == "No times" else train
                time = timed(partial(model.fit, data))[1]
                row(name, label, *evaluate(model, test, MEASURES).values(), duration(time))
            row(
                name,
                "SASRec, an epoch",
                "",
                "",
                duration(sasrec_epoch(python, train, LONGEST[name])),
            )
