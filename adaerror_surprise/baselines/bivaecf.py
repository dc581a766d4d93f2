"""The bilateral variational autoencoder."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from ..checks import check_sizes
from ..engine.backends import DEVICES
from ..estimators.attributes import Fitted
from ..learners.fit import Fit
from ..models import Factors
from ..models.items import liked_matrix
from ..parameters import choice, count, number, parameter, rank
from .method import RankingMethod, WithEpochs


@dataclass(eq=False, repr=False)
class BiVAECF(RankingMethod, WithEpochs):
    """The bilateral variational autoencoder (Truong, Salah and Lauw 2021), in Cornac's form.

    Fitting needs the `neural` extra; a fitted model does not. One tanh network encodes a user's row
    of the 0/1 matrix as a normal distribution, and another an item's column. A cell's mean is σ of
    the product of two draws. `pu` and `qi` are the encoders' means, and the score is their product,
    without the σ. An epoch visits every cell twice, on one thread.

    Parameters
    ----------
    n_factors, n_epochs, batch_size : int
    lr_all : float
        Adam's step.
    hidden_layer_sizes : sequence of int
    likelihood : {"poisson", "bernoulli", "gaussian"}
    kl_weight : float
    anneal : bool
        Lower the step towards zero over the second half of the epochs. Cornac does not, and at a
        constant step the quality swings widely from one epoch to the next.
    device : {"cpu", "cuda"}
        Where PyTorch trains it. On a GPU one seed may not give the same bits.
    """

    _OFFERS = ("neighbours",)

    pu, qi = Fitted(Factors, "pu"), Fitted(Factors, "qi")

    n_factors: int = rank(30)
    n_epochs: int = count(100, 0)
    lr_all: float = number(0.0025)
    _: KW_ONLY
    hidden_layer_sizes: Sequence[int] = parameter((200,), check_sizes)
    batch_size: int = count(128)
    likelihood: str = choice("poisson", "bernoulli", "gaussian")
    kl_weight: float = number(1)
    anneal: bool = choice(True, False)
    device: str = choice(*DEVICES)

    def _learn(self, fit: Fit) -> None:
        from ..neural import torch_threads
        from .bivae_learner import BivaeLearner

        liked = liked_matrix(fit.data, self._positives(fit) > 0)
        with torch_threads(1):  # PyTorch's sums depend on its number of threads.
            fit.train(BivaeLearner(self, liked, fit.rng))
