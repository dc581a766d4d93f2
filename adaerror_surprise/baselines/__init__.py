"""The methods that AdaError is compared with."""

from .rsvd import RSVD

__all__ = ["RSVD"]
