"""Compare a few models on the same folds, tune the winner's rank, and test it once.

python examples/choose_a_model.py [RATINGS_FILE]
"""

import sys

from surprise import SVD, BaselineOnly

from adaerror_surprise import AdaErrorSVD, Ratings, synthetic_ratings
from adaerror_surprise.baselines import ItemKNN
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.model_selection import GridSearchCV, ShuffleSplit, compare

data = Ratings.from_file(sys.argv[1]) if sys.argv[1:] else synthetic_ratings(30_000, 500, 400)
train, test = next(ShuffleSplit(1, test_size=0.1, random_state=0).split_ratings(data))

models = [AdaErrorSVD(), ItemKNN(), SVD(), BaselineOnly(verbose=False)]
compare(models, train, cv=3, verbose=True, random_state=0)

search = GridSearchCV(AdaErrorSVD, {"n_factors": [16, 64, 128]}, ["rmse"], cv=3)
search.fit(train)
best = search.best_estimator["rmse"].fit(train)
print(best, evaluate(best, test, ["rmse", "mae"]))
