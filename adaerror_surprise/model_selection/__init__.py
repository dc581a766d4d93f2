"""Splitters, cross-validation and searches with Surprise's signatures, and ranking measures."""

from surprise.model_selection import PredefinedKFold

from .comparison import compare
from .search import GridSearchCV, RandomizedSearchCV
from .splitters import (
    GroupKFold,
    KFold,
    LeaveLastOut,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSplit,
    UserHoldout,
    train_test_split,
    train_validation_test_split,
)
from .validation import cross_validate

__all__ = [
    "GridSearchCV",
    "GroupKFold",
    "KFold",
    "LeaveLastOut",
    "LeaveOneOut",
    "PredefinedKFold",
    "RandomizedSearchCV",
    "RepeatedKFold",
    "ShuffleSplit",
    "TimeSplit",
    "UserHoldout",
    "compare",
    "cross_validate",
    "train_test_split",
    "train_validation_test_split",
]
