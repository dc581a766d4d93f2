"""Ask a new user five questions, list items at once, and then add them to the main model.

python examples/welcome_a_user.py [RATINGS_FILE]
"""

import sys

from adaerror_surprise import AdaErrorSVD, Ratings, synthetic_ratings
from adaerror_surprise.cold_start import ItemSelector

data = Ratings.from_file(sys.argv[1]) if sys.argv[1:] else synthetic_ratings(30_000, 500, 400)
selector, model = ItemSelector(n_items=5).fit(data), AdaErrorSVD().fit(data)

worst, best = data.rating_scale
answers = dict(zip(selector.items_, [best, None, worst, None, best], strict=True))
print("Answers, where None is 'not seen':", answers)
print("First list:", selector.recommend(answers, n=3))

model.partial_fit([("zoe", item, rating) for item, rating in answers.items() if rating is not None])
print("From the main model:", model.recommend("zoe", n=3))
