"""Fitted models, and the parts that they are made of."""

from .ensembles import ClusteredFactors, LocalFactors
from .factors import Biases, Draws, Factors
from .fold_in import AlsFoldIn, FoldIn, ImplicitFoldIn, RatingFoldIn
from .items import DenseItemWeights, ItemNeighbours, ItemScores, Repeats, SparseItemWeights
from .model import Blend, Model
from .part import History, Part, Signal
from .records import Fallback, Noise, Positives

__all__ = [
    "AlsFoldIn",
    "Biases",
    "Blend",
    "ClusteredFactors",
    "DenseItemWeights",
    "Draws",
    "Factors",
    "Fallback",
    "FoldIn",
    "History",
    "ImplicitFoldIn",
    "ItemNeighbours",
    "ItemScores",
    "LocalFactors",
    "Model",
    "Noise",
    "Part",
    "Positives",
    "RatingFoldIn",
    "Repeats",
    "Signal",
    "SparseItemWeights",
]
