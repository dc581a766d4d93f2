"""Version 1 of a model's state: model files up to 0.3.0, and that release's pickles."""

from typing import Any

import numpy as np

from .. import models
from ..data import Ratings
from ..kernels.sparse import sparse_rows
from ..models import Part
from ..models.items import deviation_matrix, liked_matrix
from ..models.part import Arrays
from ..scoring.catalogue import Catalogue

# A pickle held these attributes. A file held them too, without their underscores at either end.
ATTRIBUTES = (
    *("pu", "qi", "bu", "bi", "new_user_bias_", "new_item_bias_", "_biased", "_noise", "_rules"),
    *("_user_priors", "_item_priors", "_positives", "_positive_weight", "_cutoff", "_all_cells"),
    *("_level", "_unit", "n_draws_", "noise_std_dev_", "alpha_", "reg_all_", "sim", "weights_"),
    *("_weights", "_cells", "user_kernels_", "item_kernels_", "user_clusters_", "item_clusters_"),
    *("_user_vectors", "_item_vectors", "_cuts", "_user_trust", "_item_trust"),
)


def parts_of_version_1(arrays: Arrays, data: Ratings, params: dict[str, Any]) -> list[Part]:
    """Each class had a flat set of arrays, whose names say which parts they make."""

    def each(*names: str) -> list[Any]:
        return [arrays[name] for name in names]

    parts: list[Part] = []
    if "user_kernels" in arrays:
        pairs = each("pu", "qi"), each("user_kernels", "item_kernels")
        parts.append(models.LocalFactors(*(models.Factors(*pair) for pair in pairs)))
    elif "pu" in arrays:
        parts.append(models.Factors(*each("pu", "qi")))
    if "noise" in arrays and len(data):
        parts.append(models.Noise(arrays["noise"]))
    if len(data) == 0:
        parts.append(models.Fallback(*each("popularity", "is_cold")))
    if "positives" in arrays:
        return parts + _ranker_parts(arrays, data)

    if "rules" in arrays:
        level = data.mean if arrays["biased"] else 0.0
        biases = models.Biases(level, *each("bu", "bi", "new_user_bias", "new_item_bias", "biased"))
        return [*parts, biases, models.RatingFoldIn(*each("rules", "user_priors", "item_priors"))]
    level, bu, bi, unit = each("level", "bu", "bi", "unit")
    parts.append(biases := models.Biases(level, bu, bi, 0.0, 0.0, True))
    if "n_draws" in arrays:
        parts.append(models.Draws(*each("n_draws", "noise_std_dev", "unit")))
    if "sim" in arrays:
        deviations = deviation_matrix(data, biases, unit, params.get("ties") == "lowest")
        parts.append(models.ItemNeighbours(arrays["sim"], deviations, unit, params["k"]))
    if "cuts" in arrays:
        names = (name for name, _ in models.ClusteredFactors.forms() if name != "baseline")
        parts.append(models.ClusteredFactors(biases, *each(*names)))
    return parts


def _ranker_parts(arrays: Arrays, data: Ratings) -> list[Part]:
    threshold, are_counts, scale = arrays["positives"].tolist()
    positives = models.Positives(threshold, bool(are_counts), scale)
    likes, other = positives.weights(data.values) > 0, dict[str, Any](arrays)
    if "cutoff" in arrays:
        objective = other["positive_weight"], other["cutoff"], not other["all_cells"]
        return [positives, models.ImplicitFoldIn(*objective, np.array([0.15, 0.0]))]
    if "alpha" in arrays:
        return [positives, models.AlsFoldIn(other["alpha"], other["reg_all"])]
    if "cells" in arrays:
        weights = sparse_rows(arrays["weights"], arrays["cells"], (data.n_items, data.n_items))
        return [positives, models.SparseItemWeights(liked_matrix(data, likes), weights)]
    if "weights" in arrays:
        return [positives, models.DenseItemWeights(liked_matrix(data, likes), arrays["weights"])]
    if "pu" in arrays:
        return [positives]
    shares = arrays.get("popularity", Catalogue.of(data, likes).popularity)
    return [positives, models.ItemScores(shares)]
