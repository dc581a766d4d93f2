"""The top-N learners' constants.

Those marked "tuned" were chosen by validation NDCG on the sets that the benchmarks use: on random
splits, and for the forecast on cuts in time before the one that is reported.
Those marked "bound" only keep a cost or a value in check, and are round numbers.
"""

from typing import NamedTuple

from ..settings import EpochDefaults


class Strength(NamedTuple):
    """How firmly gates are held to their priors, in held-out items' worth of evidence."""

    weights: float
    slopes: float
    ties: float = 0.0  # And the signals' slopes on time to each other.
    trends: float = 0.0  # And those to the prior, for each held-out item, since more add no hits.


# The objective. W, a positive's weight, grows as the density falls.
DENSE, DENSE_WEIGHT = 0.05, 0.8  # Tuned: a density, and W at that density.
WEIGHT_POWER = 0.7  # Tuned: of that density over the data's.
ROW_POWERS = 0.6, 0.5  # Tuned: a user's, and an item's, weight is their count to minus this.
MOST_WEIGHT = 20  # Bound: on the automatic W.
START_SAMPLES = 20_000  # Bound: positives on which the start is scaled so as not to overshoot.

# The ridge, λ / W, which is chosen among singular values
RIDGE_RATIO = 0.75  # Bound: between neighbouring candidates.
MOST_RIDGES = 16  # Bound: candidates to try.
CLOSE = 0.01  # Tuned: a candidate this far below the best NDCG gets 1 / e of its vote.
SLACK = 0.17  # Tuned: times √W, how much smaller than the SVD's the fit's ridge is.

# Steps and epochs
FIRST_STEP = 1.0  # About a Newton step, since the Gram matrix preconditions it.
STABLE_STEP = 1.5  # Times a positive's curvature; 2 would overshoot for ever.
EPSILON, TYPICAL_LOSS = 60.0, 0.5  # Tuned: AdaError's ε, and the loss that gets the first step.
EPOCHS = EpochDefaults(most=100, unwatched=10, patience=2)  # Tuned.
FINAL_EPOCHS = 12  # Tuned: the most after the held-out positives rejoin.
ANNEALING = 0.5  # Tuned: the share of the step that they take away.
AVERAGED_SHARE = 0.5  # Tuned: the share of them that is averaged.

# Validation
LIST_LENGTH = 30  # Longer than people are shown, because its NDCG is much less noisy.
FEWEST_USERS, MOST_USERS, MOST_SCORES = 500, 3_000, 5e6  # Bound: on the cost of one check.
MOST_BLEND_SCORES = 3e8  # Bound: the same for the blend, which scores its users only once.

# Users or items with one positive
MOST_IN_ROW = 16  # Bound: a heavier merged positive would need smaller steps than the others.
FEWEST_LONE = 20_000  # Bound: fewer cost too little to be worth the sorting.

# SGD over all cells
MOST_CELLS, BYTES_PER_CELL = 100_000_000, 45  # Bound: 4.5 GB.
NEGATIVE_WEIGHT = 0.04  # The paper's weight of an empty cell.
START_DEVIATION = 0.1  # Surprise's; the paper gives none.
STEP_PER_ROOT, STEP_LIMITS = 25, (0.02, 0.1)  # Tuned: step × √cells; short rows need larger ones.
PENALTY_PER_ROOT = 0.6  # Tuned: μ × √cells; a penalty per visit must fall as the matrix grows.
ALL_CELLS_EPOCHS = EpochDefaults(most=1000, unwatched=100, patience=15)  # The most is the paper's.

# Tables of items × items
MOST_TABLE_ITEMS = 200_000  # Bound: rarer items are left to the factors.
NEGLIGIBLE_SHARE = (
    0.003  # Bound: held-out share × the signal's, below which it is not fitted again.
)
STALE_SHARE = 0.05  # Tuned: after this growth of the data, `partial_fit` fits them again.
STALE_IN_FORECAST = 0.003  # Tuned: the same with times, where the newest items matter most.

# Neighbours
LONGEST_HISTORY = 500  # Bound: a user costs at most this much for each of their positives.
NEIGHBOUR_USER_POWER = 0.4  # Tuned: a user's weight is their count to minus this.
PENALTY_POWER = 0.4  # Tuned: an item's ridge grows as its count to this.
RIDGES = 1.0, 12.0  # Tuned: over a typical item's squares. Dense data likes the first.
CHOOSING_RIDGE = 6.0  # Between them: the neighbours are those that would gain most under it.
NEIGHBOURS, SMALL_CATALOGUE = (47, 95), 30_000  # Bound: above it, each item gets fewer.
GRAM_RATIO = 3  # Tuned: entries in a row of the Gram matrix, for each neighbour.
SWEEPS = 6  # Tuned: of coordinate descent.
TABLE_ENTRIES, ITEMS_PER_ENTRY = (200, 400), 20  # Bound: on what an item of a history costs a list.

# Sequence
FOLLOWING_DECAYS = 0.5, 0.8  # Tuned: for each step between two events.
FOLLOWING_ENTRIES, FOLLOWING_POWER = 200, 0.5  # Tuned: kept for an item, by count / total ** power.
DOUBT = 20  # Tuned: added to an item's count, so that what followed a rare one says less.

# Baskets
FEWEST_IN_BASKETS = 0.3  # Bound: of the events, below which equal times are just chance.
BASKET_POWER = 0.4  # Tuned: a basket's weight is its size to minus this.
BASKET_ENTRIES, BASKET_DOUBT = 200, 20  # Tuned: as for the sequence.
BASKET_DISCOUNT = 1.2  # Tuned: taken off each count, since one meeting is mostly chance.
MOST_BASKETS, LONGEST_SHOWN = 3_000, 8  # Bound: in the trial, and the items shown of each.
# Tuned: on an item's commonness. It costs 2% of the hits, and puts wipes above milk for nappies.
STAPLE_POWER = 0.08

# The gates
CANDIDATES, RANDOM_CANDIDATES = 30, 20  # Tuned: for each user, from each signal and from all items.
FEWEST_HITS = 10  # Bound: users with a held-out item among those, below which nothing is learned.
ENOUGH_EVIDENCE = 3_000, 10_000  # Bound: such users, and their hits. Past both, some are left out.
SHORT_SHARE, SHORT_LENGTH = 0.15, 10  # Tuned: of users, shown with at most so many positives.
SAY_POWER = 0.3  # Tuned: each held-out item counts as its user's number of them to minus this.
LINK, LINK_STRENGTH = (0.7, 1.5), 10.0  # Tuned: the logs of the loss's a and c.
LOGIT_POWER = 2  # About a: an item's chance goes with its score to this power.
LEAST_GAIN = 0.002  # Tuned: in the loss for each held-out item, below which a signal is dropped.
MIXTURE_STRENGTH, FORECAST_STRENGTH = Strength(1, 2), Strength(3, 5, 100, 0.1)  # Tuned.
POPULARITY_WEIGHT = 0.3  # Tuned: before any evidence, where each personal signal has 1.
POPULARITY_POWER = 0.3  # Tuned: and its power of an item's count.
# Tuned: without times, positives are held out at random, and so lie nearer to a history than its
# future does. That flatters the neighbours, so the factors' weight is raised by this.
FACTOR_FAVOUR = 1.15
OUTGROWN = 1.5  # Bound: times the events that they were learned on, `partial_fit` fits afresh.
OWN_WEIGHT = 30.0  # Bound: well above other scores, so that own items come first, by their counts.
TIE_BREAK = 0.01  # Bound: the most that popularity adds where nothing could be learned.

# New items
NEW_SHARE = 0.5  # Tuned: of the items, which a trial treats as new.
NEW_ODDS = 0.25  # Tuned: the hits in a list of new items over those of known ones, before evidence.
TOP_PLACES = 10  # The list on which those are counted.

# The forecast
LATER_SHARE, LEAST_PAST = 0.1, 0.3  # Tuned: of the events, after the cut. Bound: before it.
HALF_LIFE_SHARES = 0.005, 0.02, 0.08, 0.3  # Steps of about four, from hours to months.
REHEARSAL_EPOCHS = 2  # Tuned: of the factors of the past; more change no gate.
MOST_REHEARSED = 6_000  # Bound: users, or for the next event, events.
STARTING_TOGETHER = 0.75  # Bound: of users, whose times are then places. A split removes some.
MOST_HABITS, UNSEEN_RIVALS = 100, 10  # Tuned: a user's own items, and others, among the candidates.
HABIT_FINALISTS = 15  # Tuned: the best of those, on which the habits' gate is fitted again.

# The trend
TREND_PERIODS = 7  # Tuned: the latest, of `LATER_SHARE` each, on which it is learned.
TREND_CANDIDATES = 50  # Tuned: the most popular items, and at most as many of the rest.
TREND_SLOPES = 1.0, 0.25  # Tuned: the prior on the log of an item's count, and on each trend.
TREND_STRENGTH, KNOWN_AS_STRANGERS = Strength(1.0, 10.0), 0.02  # Tuned: a known user's say.
MOST_TREND_EVENTS = 4_000_000  # Bound: above it, a sample of the users shows the same.

# A rating model's lists. Both slopes are for each deviation of the noise, from the mean rating.
GRADE_SLOPE = 0.5  # Tuned: of a rating's weight as a positive.
LIKING_SLOPE = 0.8  # Tuned: of the chance of liking an item, on its estimate.
