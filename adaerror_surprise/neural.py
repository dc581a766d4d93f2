"""PyTorch, for the models that need the `neural` extra."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

try:
    import torch
except ImportError as error:
    raise ImportError("This model needs PyTorch: install the `neural` extra.") from error

__all__ = ["dense_layers", "generator_for", "torch", "torch_device", "torch_threads"]


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Set PyTorch up for a fit, whatever the caller has set, and put that back afterwards."""
    n_threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(count)
    torch.set_default_dtype(torch.float32)
    torch.set_flush_denormal(True)  # Idle weights decay into them.
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_default_dtype(dtype)
        torch.set_num_threads(n_threads)


def torch_device(name: str, n_values: int) -> torch.device:
    """Refuse a GPU that is not there, or that has no room for so many floats."""
    if name != "cpu":
        if not torch.cuda.is_available():
            raise OSError("device='cuda' needs an NVIDIA GPU, and a PyTorch that was built for it.")
        if 4 * n_values > (free := torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved()):
            raise MemoryError(
                f"This fit needs about {4 * n_values / 1e9:,.1f} GB on the GPU, which has "
                f"{free / 1e9:,.1f} GB free. Give device='cpu'."
            )
    return torch.device(name)


def generator_for(rng: np.random.Generator, device: torch.device | None = None) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(rng.integers(2**63)))


def dense_layers(
    sizes: Sequence[int], generator: torch.Generator
) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Return each layer's (inputs × outputs weights, biases), drawn as `torch.nn.Linear` does."""

    def uniform(n_inputs: int, *shape: int) -> torch.Tensor:
        limit = n_inputs**-0.5
        values = torch.empty(shape, device=generator.device)
        return values.uniform_(-limit, limit, generator=generator).requires_grad_()

    return [(uniform(n, n, m), uniform(n, m)) for n, m in itertools.pairwise(sizes)]
