"""The top-N learners' constants.

Those marked "tuned" were chosen by validation NDCG on random splits of the sets that the benchmarks
use. Those marked "bound" only keep a cost or a value in check, and are round numbers.
"""

from ..settings import EpochDefaults

# The objective. W, a positive's weight, goes with 1 / √density.
DENSE, DENSE_WEIGHT = 0.05, 0.8  # Tuned: a density, and W at that density.
MOST_WEIGHT = 20  # Bound: on the automatic W.
START_SAMPLES = 20_000  # Bound: positives on which the start is scaled for a larger, given W.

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
FEWEST_USERS, MOST_USERS, MOST_SCORES = 500, 3_000, 1e7  # Bound: on the cost of one check.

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
