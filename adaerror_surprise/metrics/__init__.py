"""Rating and ranking measures for any fitted Surprise algorithm."""

from .evaluation import evaluate, ndcg_at, precision_at, recall_at

__all__ = ["evaluate", "ndcg_at", "precision_at", "recall_at"]
