"""The top-N model beside the simple rules, on the period that follows training."""

from adaerror_surprise import AdaErrorTopN
from adaerror_surprise.baselines import BuyAgain, Popular, Trending
from adaerror_surprise.model_selection import TimeSplit, compare

from .common import available, header, load, row

SHOPS = ("online-retail", "complete-journey")


def main() -> None:
    models = [AdaErrorTopN(random_state=0), Popular(), Trending(), BuyAgain()]
    header("Data", "Targets", *(type(model).__name__ for model in models))
    for name in available(["movietweetings", "ml-100k", *SHOPS]):
        for repeats in (False, True) if name in SHOPS else (False,):
            table = compare(models, load(name), "ndcg@10", TimeSplit(1, 0.1), include_seen=repeats)
            row(name, "with repeats" if repeats else "new items", *table["ndcg@10"])
