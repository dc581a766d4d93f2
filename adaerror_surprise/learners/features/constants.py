"""The constants for features. "Tuned" means on validation items, or users, held out whole."""

# Regressions of the factors
RIDGES = 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3  # Bound: tried from the first.
STEPS_PER_RIDGE, STEPS = 5, 14  # Tuned: of conjugate gradients.
CHECKED_SHARE = 0.25  # Of the rows, on which a ridge is judged.
FEWEST_ROWS = 8  # Bound: with fewer, none is judged, and the ridge is the next.
UNTRIED_RIDGE = 3.0
RANKER_RIDGES = 1.0, 6.0  # Tuned: for a ranker's items' factors, and for their counts.
RATED_POWER = 0.5  # Tuned: a rating model's row weighs its count to this.
LEVEL_SAMPLES = 50_000  # Bound: ratings on which its level is set.
HALF_KNOWN = 10  # Tuned: the count at which a ranker's user weighs a half.

# Content
RARITY_DOUBT = 20  # Tuned: added to a feature's positives before the inverse root.
LEAST_EXPECTED = 0.1  # Bound: on the log of 1 + a new item's count.
FEWEST_NEW, NEW_PER_KNOWN = 10, 0.02  # Tuned: how many of a table's items with no rows are new.
