"""Fitted models, and the parts that they are made of."""

from .blend import Blend
from .content import Content
from .drift import Drift
from .ensembles import ClusteredFactors, LocalFactors
from .factors import Biases, Draws, Factors
from .features import ItemFeatures, UserFeatures
from .fold_in import AlsFoldIn, FoldIn, ImplicitFoldIn, RatingFoldIn
from .items import DenseItemWeights, ItemNeighbours, ItemScores, Repeats, SparseItemWeights
from .liking import Liking
from .mixture import Completion, Forecast, Gate, KeptScores, Mixture
from .model import Model
from .part import History, Part, Signal
from .records import Fallback, GradedPositives, Noise, Positives
from .spread import Spread
from .tables import Baskets, Neighbours, Sequence

__all__ = [
    "AlsFoldIn",
    "Baskets",
    "Biases",
    "Blend",
    "ClusteredFactors",
    "Completion",
    "Content",
    "DenseItemWeights",
    "Draws",
    "Drift",
    "Factors",
    "Fallback",
    "FoldIn",
    "Forecast",
    "Gate",
    "GradedPositives",
    "History",
    "ImplicitFoldIn",
    "ItemFeatures",
    "ItemNeighbours",
    "ItemScores",
    "KeptScores",
    "Liking",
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
    "Spread",
    "UserFeatures",
]
