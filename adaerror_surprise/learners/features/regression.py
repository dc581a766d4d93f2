"""Regressions of what a fit learned on the features, for the users and items that have no rows."""

import numpy as np

from ...engine.ridge import improve_ridge
from ...engine.spectral import gram
from ...engine.whitening import Whitening
from ...kernels import ordering
from ...kernels.sparse import sparse_rows
from ...models import Biases, Content, Factors, Model, Part
from ...models.encoding import Encoded
from ...models.features import FEATURES, GUESSES, Guesses, ItemGuesses, UserGuesses
from ...threads import Threads
from . import constants


def learn_guesses(model: Model, rng: np.random.Generator, threads: Threads) -> list[Part]:
    parts: list[Part] = []
    for side, kind in enumerate(FEATURES):
        if (features := model.find(kind)) is None:
            continue
        if model.positives is None:
            parts.append(_of_raters(model, side, features.rows, rng, threads))
        elif side == 0:
            parts.append(_of_takers(model, features.rows, rng, threads))
        else:
            counts = model.item_counts
            parts.append(guess_items(features.rows, model[Factors].qi, counts, threads))
            parts.append(
                Content(rarities_of(features.rows, counts), *np.zeros((2, len(counts)), "f4"))
            )
    return parts


def guess_items(rows: Encoded, qi: np.ndarray, counts: np.ndarray, threads: Threads) -> ItemGuesses:
    """For a ranker. Its factors grow with an item's count, which is guessed apart."""
    known = np.flatnonzero(counts)
    rows, counts = rows.take(known), counts[known, None].astype(np.float32)
    targets = np.hstack([qi[known] / np.sqrt(counts), np.log1p(counts)])
    coefficients, weights = np.zeros((rows.width, targets.shape[1]), "f4"), np.ones(len(known))
    for columns, penalty in zip(np.s_[:-1, -1:], constants.RANKER_RIDGES, strict=True):
        own = coefficients[:, columns]
        improve_ridge(rows, targets[:, columns], weights, penalty, own, constants.STEPS, threads)
    return ItemGuesses(coefficients, (targets - rows.times(coefficients)).mean(axis=0))


def rarities_of(rows: Encoded, counts: np.ndarray) -> np.ndarray:
    counts = counts.astype(np.float32)
    totals = np.append(counts @ rows.tags, np.einsum("i,ij,ij->j", counts, *[rows.vectors] * 2))
    return (totals + constants.RARITY_DOUBT) ** np.float32(-0.5)


def _of_raters(
    model: Model, side: int, rows: Encoded, rng: np.random.Generator, threads: Threads
) -> Part:
    codes = (model.data.user_codes, model.data.item_codes)[side]
    weights = ordering.count_by(codes, len(rows.vectors)) ** constants.RATED_POWER
    groups = model[Factors].sides[side], model[Biases].sides[side][:, None]
    found = [_tuned(rows, targets, weights, rng, threads) for targets in groups]
    guesses = GUESSES[side](*(np.hstack(pair).astype("f4") for pair in zip(*found, strict=True)))
    if model[Biases].is_fitted:
        _level_by_ratings(guesses, model, side, rows)
    return guesses


def _level_by_ratings(guesses: Guesses, model: Model, side: int, rows: Encoded) -> None:
    """People choose what they rate, so the mean of the factors and biases is not the best level."""
    data, factors, biases = model.data, model[Factors], model[Biases]
    sample = slice(None, None, 1 + len(data) // constants.LEVEL_SAMPLES)
    own, others = ((data.user_codes, data.item_codes)[n][sample] for n in (side, 1 - side))
    distinct, own = np.unique(own, return_inverse=True)
    guessed, partners = guesses.of(rows.take(distinct))[own], factors.sides[1 - side][others]
    errors = data.values[sample] - biases.level - biases.sides[1 - side][others]
    errors -= np.vecdot(guessed[:, :-1], partners) + guessed[:, -1]
    along = np.column_stack([partners @ guesses.level[:-1], np.ones(len(errors))])
    stretch, shift = np.linalg.lstsq(along, errors)[0]
    guesses.level[:-1] *= np.clip(1 + stretch, 0, 2)
    guesses.level[-1] += shift


def _of_takers(
    model: Model, rows: Encoded, rng: np.random.Generator, threads: Threads
) -> UserGuesses:
    """Regress each user's row of positives, as if it had the usual length, along the factors."""
    qi, (users, items) = model[Factors].qi, model.rows.codes(model.rows.likes)
    counts = ordering.count_by(users, model.data.n_users)
    axes = Whitening.of(gram(qi, np.ones(len(qi), np.float32), threads), 0).inverse_root
    liked = sparse_rows(counts.mean() / counts.take(users), (users, items), model.data.shape)
    targets, weights = liked @ (qi @ axes.astype("f4")), counts / (counts + constants.HALF_KNOWN)
    coefficients, level = _tuned(rows, targets, weights, rng, threads)
    level -= np.average(targets, 0, weights)
    return UserGuesses(*(np.insert(a @ axes, len(axes), 0, -1) for a in (coefficients, level)))


def _tuned(
    rows: Encoded,
    targets: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
    threads: Threads,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and the level, under the ridge that best suits rows left out."""
    unit = np.abs(targets).max(initial=0) or 1.0
    targets, weights = (targets / unit).astype(np.float32), weights / weights.mean()
    known = rng.permutation(np.flatnonzero(weights))
    checked, kept = known[: int(constants.CHECKED_SHARE * len(known))], weights.copy()
    kept[checked] = 0

    def errors_of(coefficients: np.ndarray) -> float:
        errors = targets - rows.times(coefficients)
        errors -= np.average(errors, 0, kept)
        return float(weights[checked] @ np.square(errors[checked]).sum(axis=1))

    best = np.zeros((rows.width, targets.shape[1]), np.float32)
    chosen: float | None = constants.UNTRIED_RIDGE
    if len(known) >= constants.FEWEST_ROWS:
        least, chosen = errors_of(best), None
        for penalty in constants.RIDGES:
            trial, steps = best.copy(), constants.STEPS_PER_RIDGE
            improve_ridge(rows, targets, kept, penalty, trial, steps, threads)
            if not (error := errors_of(trial)) < least:
                break
            least, chosen, best = error, penalty, trial
    if chosen is not None:
        improve_ridge(rows, targets, weights, chosen, best, constants.STEPS, threads)
    return unit * best, unit * np.average(targets - rows.times(best), 0, weights)
