"""Divide-factor-combine."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.linalg import orth

from ..estimators.attributes import Fitted
from ..learners.fit import Fit
from ..models import Factors
from ..parameters import choice, count, rank
from .ensemble import Ensemble
from .method import fit_biases


@dataclass(eq=False, repr=False)
class DFC(Ensemble):
    """Divide-factor-combine (Mackey, Talwalkar and Jordan 2011), by column projection.

    The items are split at random into blocks, and each block is factorised alone. The estimates are
    then projected onto one block's user space. We could not check this against the paper, whose
    blocks are solved by nuclear-norm minimisation; ours are solved by SGD, on the residuals of a
    baseline.

    Parameters
    ----------
    n_factors, n_epochs, reg_all, lr_all, biased
        Of each block's model.
    n_blocks : int
    ensemble : bool
        Average the projections onto every block's space (DFC-Proj-Ens), rather than use the first.
    """

    _OFFERS = ("neighbours",)

    pu, qi = Fitted(Factors, "pu"), Fitted(Factors, "qi")

    n_factors: int = rank(30)
    _: KW_ONLY
    n_blocks: int = count(4, 1, 1000)
    ensemble: bool = choice(True, False)

    def _learn(self, fit: Fit) -> None:
        data, residuals = fit.data, fit_biases(fit)
        blocks = (fit.rng.permutation(data.n_items) % self.n_blocks).take(data.item_codes)
        subsets = ((np.flatnonzero(blocks == block), None) for block in range(self.n_blocks))
        members = list(self._members(fit, residuals, subsets, self.n_blocks))
        bases = [orth(pu) for pu, _ in members[: self.n_blocks if self.ensemble else 1]]
        joined = np.ascontiguousarray(np.hstack(bases))
        # A block's item factors are zero outside it, so the sum sets the blocks side by side.
        items = np.sum([qi @ (pu.T @ joined) for pu, qi in members], axis=0) / len(bases)
        fit.parts.append(Factors(joined, items))
