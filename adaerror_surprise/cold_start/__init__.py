"""Choosing the few items to ask a new user about."""

from .evaluation import question_curve
from .lassonet import LassoNet
from .selector import ItemSelector

__all__ = ["ItemSelector", "LassoNet", "question_curve"]
