"""The methods that AdaError is compared with, and the simple rules that any model must beat."""

from .bivaecf import BiVAECF
from .bpmf import BPMF
from .bpr import BPR, AoBPR
from .dfc import DFC
from .ease import EASE
from .ermma import ERMMA
from .gsmf import GSMF
from .item_knn import ItemKNN
from .llorma import LLORMA
from .popular import Popular
from .rsvd import RSVD
from .rules import BuyAgain, Trending
from .slim import SLIM
from .sma import SMA
from .wemarec import WEMAREC
from .wrmf import WRMF

__all__ = [
    "BPMF",
    "BPR",
    "DFC",
    "EASE",
    "ERMMA",
    "GSMF",
    "LLORMA",
    "RSVD",
    "SLIM",
    "SMA",
    "WEMAREC",
    "WRMF",
    "AoBPR",
    "BiVAECF",
    "BuyAgain",
    "ItemKNN",
    "Popular",
    "Trending",
]
