"""What the scripts share: their arguments, the splits, results that outlive a run, and output."""

import argparse
import functools
import hashlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from surprise import Dataset
from tqdm.auto import tqdm

from adaerror_surprise import Ratings
from adaerror_surprise.model_selection import ShuffleSplit


@functools.cache
def load(name: str) -> Ratings:
    if name in ("ml-100k", "ml-1m"):
        return Ratings.from_dataset(Dataset.load_builtin(name, prompt=False))
    return Ratings.from_file(name, timestamp=None)


def split(name: str, seed: int, train_share: float = 0.9) -> tuple[Ratings, Ratings]:
    return next(ShuffleSplit(1, None, train_share, seed).split_ratings(load(name)))


class Study:
    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        add = parser.add_argument
        add("data", nargs="?", default="ml-100k", help="ml-100k, ml-1m, or a file or folder")
        add("--splits", type=int, default=5, help="to average over (default: 5, as in the paper)")
        add("--epochs", type=int, default=1000, help="the most for any fit (default: 1000)")
        add("--jobs", type=int, default=-1, help="fits at a time (default: one for each core)")
        add("--out", type=Path, default=Path("results"), help="a folder (default: results)")
        self.options = parser.parse_args()
        self.data, self.epochs = self.options.data, self.options.epochs
        self.folder = self.options.out / Path(self.data).resolve().name
        try:
            ratings = load(self.data)
        except (OSError, ValueError) as error:
            parser.exit(1, f"{error}\n")
        # Other ratings under the same name must not find these results.
        digest = hashlib.sha256(
            ratings.pair_keys().tobytes() + ratings.values.tobytes()
        ).hexdigest()
        self._memory = joblib.Memory(self.folder / "fits" / digest[:16], verbose=0)

    def run(
        self, work: Callable[..., Any], cases: Iterable[dict[str, Any]], splits: int = 0
    ) -> pd.DataFrame:
        """Return the rows of work(data, seed, epochs, **case) for each case and split.

        Each result is stored as soon as it is known, so a stopped script carries on from there.
        """
        stored = self._memory.cache(work, ignore=["data"])
        tasks = [(seed, case) for case in cases for seed in range(splits or self.options.splits)]
        results = joblib.Parallel(self.options.jobs, return_as="generator")(
            joblib.delayed(stored)(self.data, seed, self.epochs, **case) for seed, case in tasks
        )
        frames = (
            pd.DataFrame([rows] if isinstance(rows, dict) else rows).assign(seed=seed, **case)
            for rows, (seed, case) in zip(
                tqdm(results, total=len(tasks), unit="fit"), tasks, strict=True
            )
        )
        return pd.concat(frames, ignore_index=True)

    def report(self, name: str, table: pd.DataFrame) -> None:
        print(
            f"\n{name} on {self.data}\n{table.to_string(float_format='{:.4f}'.format, na_rep='')}"
        )
        table.to_csv(self._path(name, "csv"))

    def plot(self, name: str, panels: dict[str, pd.DataFrame], **style: Any) -> None:
        """Report each table, and draw it with a line for each column."""
        figure = Figure((4.5 * len(panels), 3.4), layout="constrained")
        for ax, (label, table) in zip(
            np.atleast_1d(figure.subplots(1, len(panels))), panels.items(), strict=True
        ):
            table.plot(ax=ax, ylabel=label, marker="." if len(table) < 20 else "", **style)
            ax.legend(fontsize="small")
        table = pd.concat(panels, axis=1)
        self.report(name, table.iloc[np.unique(np.linspace(0, len(table) - 1, 10).round())])
        self.save(name, figure)

    def save(self, name: str, figure: Figure) -> None:
        figure.suptitle(f"{name}, {Path(self.data).name}", parse_math=False)
        figure.savefig(self._path(name, "png"), dpi=80)

    def _path(self, name: str, suffix: str) -> Path:
        return self.folder / f"{re.sub(r'[^a-z0-9]+', '-', name.lower())}.{suffix}"
