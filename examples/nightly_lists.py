"""Train on a log of purchases, save the model, and write everyone's ten best items.

python examples/nightly_lists.py [EVENTS_FILE]
"""

import sys

from adaerror_surprise import AdaErrorTopN, Ratings, load, synthetic_ratings

if sys.argv[1:]:
    events = Ratings.from_file(sys.argv[1], rating=None, duplicates="sum")
else:
    events = Ratings.from_frame(synthetic_ratings(30_000, 500, 400).to_frame(), rating=None)

AdaErrorTopN(random_state=0).fit(events).save("shop.npz")

model = load("shop.npz")
model.recommend_many(n=10, to_parquet="lists")
basket = events.items.ids[:3].tolist()
print(f"For a visitor with {basket} in their basket:", model.recommend_for(basket, n=3))
print(f"Like {basket[0]}:", model.similar_items(basket[0], n=3))
