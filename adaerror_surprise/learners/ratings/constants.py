"""The rating learner's constants. Sizes are in units of the data's noise, so no scale matters.

Those marked "tuned" were chosen by validation RMSE on random splits of the rating sets that the
benchmarks use. Those marked "bound" only keep a cost or a value in check, and are round numbers.
"""

# Epochs
MOST_EPOCHS = 300  # Bound: of a search that stops early.
UNWATCHED_EPOCHS = 40  # Tuned: the whole fit, when nothing is held out.
PATIENCE = 5  # Tuned: epochs without held-out progress, at the automatic step.
WARM_UP = 6  # Tuned: epochs before held-out errors say anything about the penalty.
FINAL_EPOCHS = 18  # Tuned: the most after the held-out rows rejoin.
ANNEALING = 0.9  # Tuned: the share of the step that the final epochs take away.
AVERAGED_SHARE = 0.8  # Tuned: the share of the final epochs that is averaged.

# Sparse data
DENSE = 25  # Tuned: ratings for each user or item, from which on none of this applies.
SPARSE_EPOCHS = 4, 3  # Tuned: the warm-up and the patience.
HASTE, THIN_ROW = 2.0, 20  # Tuned: how much larger a step may be; a row of so many gets half that.
BACKED_COUNT, BACKED_PRODUCT = 4, 400  # Tuned: the least for a rating's two counts, and for both.
CORE_COUNT, CORE_WEIGHT = 40, 4  # Tuned: the least for its counts in a dense core, and its worth.
# Tuned: below a share of backed ratings, the rank, warm-up and patience that do as well.
LESSER_EFFORTS = {0.1: (16, 3, 2), 0.2: (16, *SPARSE_EPOCHS), 0.65: (32, *SPARSE_EPOCHS)}
FEWEST_TO_SPARE = 5_000  # Bound: fewer ratings cost little at any rank.

# The brake, which shrinks the step when the user has fixed both the epochs and the penalty
OVERFITTING = 1.005  # Tuned: held-out RMSE over its least, at which it acts.
BRAKE = 0.7  # Tuned: what it multiplies the step by.
BRAKE_SHARE = 0.4  # Tuned: its share of the usual held-out rows.

# Steps
BOLD_STEP = 0.06  # Tuned: the first step, when annealing and averaging will remove its jitter.
PLAIN_STEP = 0.008  # Tuned: the first step when they will not.
EPSILON = 40  # Tuned: AdaError's ε, the epochs before errors start to slow a rating.
MOST_DELAY = 5  # Bound: how many times larger ε may be for a small step.
BIAS_RATE = 0.2  # Tuned: a bias's step, relative to a factor's.
HEAVY_ROW = 1000  # Tuned: a row with this many ratings takes half the step.
# The other optimisers' customary settings.
MOMENT_RATES = {"adagrad": 0.05, "adadelta": 1.0, "rmsprop": 0.001, "adam": 0.001}
MOMENT_EPSILONS = {"adagrad": 1e-8, "adadelta": 1e-6, "rmsprop": 1e-8, "adam": 1e-8}

# The start
START_LENGTH = 0.85  # Tuned: of a random factor vector.
SLOW_START_DEVIATION = 0.05  # Tuned: the most for a factor when steps are small.
LEADING_RANK = 12  # Tuned: the singular vectors that small steps start from.
POWER_STEPS = 4  # Bound: of the subspace iteration that finds them.
SMOOTHING = 3  # Tuned: mean counts added to each row, lest rare rows make up those vectors.
NOISE_SHARE = 0.8  # Tuned: the share of the noise's singular value that is taken off each.
BIAS_SWEEPS = 6  # Bound: of the fit of biases alone.
MOST_BIAS_PENALTY = 1e3  # Bound: for a side whose biases explain nothing.

# Penalties
SHARE_OF_NOISE = 0.75  # Tuned: the first penalty, over the largest singular value of noise.
COUNT_POWER = 0.4  # Tuned: a row's whole penalty grows as its count to this power.
BIAS_PENALTY = 1.5  # Tuned: times that of the biases alone, since factors share their work.
NEW_ROW_PENALTY = 20  # Tuned: imagined ratings at zero behind the bias of an unknown row.
GAIN = 0.35  # Tuned: the share of a Newton step that the penalty takes.
MOST_SLOPE = 0.6  # Bound: on that step.
PENALTY_LIMITS = (0.01, 3.0)  # Bound: on the penalty, relative to its start.
MOST_SAMPLES = 4_000  # Bound: rows behind the covariance of the factors.
MOST_AXES = 1_024  # Bound: with more factors, fewer rows stand in for their covariance.

# Who-rated-what priors
PRIOR_RIDGE = 1.5  # Tuned: the penalty of their regression.
PRIOR_COUNT_POWER = 0.55  # Tuned: a row's sum is divided by its count to this power.
PRIOR_WEIGHT_POWER = 0.15  # Tuned: rows with more ratings are better known, and weigh more.
PRIOR_FEATURE_WEIGHT = 0.15  # Tuned: of a block of features, where a row's partners have 1.
PRIOR_COLUMNS = 64  # Bound: columns at a time, for cache and scratch space.
MOST_SPARE_BYTES = 1 << 28  # Bound: above it, scratch is not kept and the sides take turns.

# The drift. Its tuning also used each user's latest ratings, and cuts in time.
SHORT_GAP = 0.1  # Tuned: the quantile of the gaps between a user's ratings that is the least span.
LONGEST_USER_SPAN, ITEM_SPANS = 0.06, (0.03, 0.4)  # Tuned: as shares of the log's length.
DRIFT_RIDGES = 200, 800, 3_200, 12_800  # Bound: candidates, for features of size 1.
LEAST_EVIDENCE = 2  # Bound: the log of the odds by which a ridge must beat no drift at all.
SPAN_SAMPLES = 10_000  # Bound: ratings from which the spans are found.
MOST_DRIFT_ROWS = 5_000_000  # Bound: above it, a sample of the users shows the items' drift.
LATE_SHARE = 0.15  # Tuned: of each user's ratings, which the rehearsal of a forecast holds out.
AMID_IN_FORECAST = 0.5  # Tuned: the share of the other weights, which steadies the rehearsal's.
MOST_REHEARSED, MOST_LATE = 500_000, 30_000  # Bound: its ratings, and those that it forecasts.
MOST_USERS = 10_000  # Bound: and its users.
BRIEF_FIT: dict = {  # Tuned: a whole fit gives no better weights.
    "n_factors": 8,
    "n_epochs": 5,
    "final_epochs": 2,
    "validation_fraction": 0,
}

# The spread
SPREAD_SLOPES = -0.2, -0.2, 0.7, 0.7, 0.5, 0.4  # Tuned: before any evidence; the sets' typical.
SPREAD_RIDGE = 10  # Tuned: in held-out ratings' worth of evidence.
SPREAD_STEPS = 5  # Bound: of its regression.
LEAST_SQUARE = 1e-6  # Bound: an error of zero has no log.
