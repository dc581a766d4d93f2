"""Fitted models, and the parts that they are made of."""

from .ensembles import ClusteredFactors, LocalFactors
from .factors import Biases, Draws, Factors
from .fold_in import AlsFoldIn, FoldIn, ImplicitFoldIn, RatingFoldIn
from .items import DenseItemWeights, ItemNeighbours, ItemScores, Repeats, SparseItemWeights
from .mixture import Forecast, Gate, KeptScores, Mixture
from .model import Blend, Model
from .part import History, Part, Signal
from .records import Fallback, Noise, Positives
from .tables import Neighbours, Sequence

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
    "Forecast",
    "Gate",
    "History",
    "ImplicitFoldIn",
    "ItemNeighbours",
    "ItemScores",
    "KeptScores",
    "LocalFactors",
    "Mixture",
    "Model",
    "Neighbours",
    "Noise",
    "Part",
    "Positives",
    "RatingFoldIn",
    "Repeats",
    "Sequence",
    "Signal",
    "SparseItemWeights",
]
