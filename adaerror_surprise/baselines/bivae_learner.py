"""BiVAECF's networks and epochs."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from ..engine.learner import FixedEpochs, Record
from ..models import Factors, Part
from ..neural import dense_layers, generator_for, torch, torch_device

_TINY = 1e-10
_ANNEALED_SHARE = 0.5


class Settings(Protocol):
    n_factors: int
    n_epochs: int
    lr_all: float
    hidden_layer_sizes: Sequence[int]
    batch_size: int
    likelihood: str
    kl_weight: float
    anneal: bool
    device: str


class _Encoder:
    def __init__(self, liked: csr_array, model: Settings, generator: torch.Generator) -> None:
        self.liked, self._generator = liked, generator
        sizes = [liked.shape[1], *model.hidden_layer_sizes, 2 * model.n_factors]
        self._layers = dense_layers(sizes, generator)
        weights = [part for layer in self._layers for part in layer]
        self.optimizer = torch.optim.Adam(weights, model.lr_all, fused=True)
        self.batches = [
            _Batch(liked, first, model.batch_size, generator.device)
            for first in range(0, liked.shape[0], model.batch_size)
        ]

    def encode(self, batch: "_Batch") -> tuple[torch.Tensor, torch.Tensor]:
        """Return the means and the deviations."""
        (weights, biases), *others = self._layers
        values = _SumRows.apply(weights, batch) + biases
        for weights, biases in others:
            values = torch.addmm(biases, values.tanh(), weights)
        means, spreads = values.chunk(2, dim=1)
        return means, spreads.sigmoid()

    def draw(self, means: torch.Tensor, deviations: torch.Tensor) -> torch.Tensor:
        noise = torch.randn(means.shape, generator=self._generator, device=means.device)
        return means + deviations * noise


class _Batch:
    """Some rows of the 0/1 matrix, as lists by row and by column."""

    def __init__(self, liked: csr_array, first: int, size: int, device: torch.device) -> None:
        put = partial(torch.as_tensor, device=device)
        self.rows = slice(first, first + size)
        part = liked[self.rows]
        self.by_row, self.by_column = (
            (put(form.indices), put(form.indptr[:-1])) for form in (part, part.tocsc())
        )
        self.cells = put(np.ravel_multi_index(part.nonzero(), part.shape))


class _SumRows(torch.autograd.Function):
    """batch @ weights. The slope is a sum of rows too, which is faster than autograd's."""

    @staticmethod
    def forward(context: Any, weights: torch.Tensor, batch: _Batch) -> torch.Tensor:
        context.batch = batch
        return _sum_rows(weights, *batch.by_row)

    @staticmethod
    def backward(context: Any, slopes: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _sum_rows(slopes.contiguous(), *context.batch.by_column), None


def _sum_rows(source: torch.Tensor, indices: torch.Tensor, indptr: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.embedding_bag(indices, source.detach(), indptr, mode="sum")


def cell_losses(
    logits: torch.Tensor, cells: torch.Tensor, likelihood: str
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return minus the log-likelihood of a 0/1 matrix with ones in `cells`, and its slopes."""
    if likelihood == "bernoulli":
        loss = torch.nn.functional.softplus(logits).sum() - logits.take(cells).sum()
        return loss, logits.sigmoid().put_(cells, -logits.new_ones(len(cells)), accumulate=True)
    means = logits.sigmoid()
    ones = means.take(cells)
    if likelihood == "poisson":
        loss = means.sum() - (ones + _TINY).log().sum()
        return loss, means.addcmul_(means, means, value=-1).put_(cells, -((1 - ones) ** 2))
    errors = means.clone().put_(cells, ones - 1)
    return errors.square().sum(), 2 * errors * means * (1 - means)


def _size(model: Settings, liked: csr_array) -> int:
    """Count the weights with their slopes and moments, a batch's cells, and all the indices."""
    (n_users, n_items), hidden = liked.shape, max(model.hidden_layer_sizes, default=model.n_factors)
    per_row = 4 * hidden + 6 * min(model.batch_size, max(liked.shape))
    return per_row * (n_users + n_items) + 8 * liked.nnz + 2 * n_users * n_items // model.batch_size


class BivaeLearner(FixedEpochs[list[Part]]):
    """Side 0 is the users, and side 1 the items."""

    def __init__(self, model: Settings, liked: csr_array, rng: np.random.Generator) -> None:
        super().__init__(model.n_epochs)
        self._model, shape, k = model, liked.shape, model.n_factors
        generator = generator_for(rng, device := torch_device(model.device, _size(model, liked)))
        self._encoders = [_Encoder(side, model, generator) for side in (liked, liked.T.tocsr())]
        self._draws = [
            torch.empty(shape[0], k, device=device).uniform_(
                -(k**-0.5), k**-0.5, generator=generator
            ),
            0.01 * torch.randn(shape[1], k, generator=generator, device=device),
        ]

    def final_epoch(self, share_done: float) -> Record:
        scale = min((1 - share_done) / _ANNEALED_SHARE, 1) if self._model.anneal else 1
        for encoder in self._encoders:
            encoder.optimizer.param_groups[0]["lr"] = self._model.lr_all * scale
        losses = [self._step(n, batch) for n in (1, 0) for batch in self._encoders[n].batches]
        return {"train_loss": sum(losses) / sum(map(len, self._draws))}

    def _step(self, side: int, batch: _Batch) -> float:
        encoder, others = self._encoders[side], self._draws[1 - side]
        means, deviations = encoder.encode(batch)
        draws = encoder.draw(means, deviations)
        divergence = (means**2 + deviations**2 - 1 - 2 * (deviations + _TINY).log()).sum() / 2
        penalty = self._model.kl_weight * divergence
        loss, slopes = cell_losses(draws.detach() @ others.T, batch.cells, self._model.likelihood)
        encoder.optimizer.zero_grad()
        ((penalty + (draws * (slopes @ others)).sum()) / len(draws)).backward()
        encoder.optimizer.step()
        with torch.no_grad():
            self._draws[side][batch.rows] = encoder.draw(*encoder.encode(batch))
            return float(loss + penalty)

    def fitted(self) -> list[Part]:
        with torch.no_grad():
            pu, qi = (
                torch.cat([encoder.encode(batch)[0] for batch in encoder.batches]).numpy(force=True)
                for encoder in self._encoders
            )
        return [Factors(pu, qi)]
