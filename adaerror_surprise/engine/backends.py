"""From the name that a user gives to a device."""

import importlib

from .device import CPU, Device

DEVICES = ("cpu", "cuda")


def device_named(name: str) -> Device:
    """Return a device for one job, or raise ImportError or OSError if there is none."""
    if name not in DEVICES:
        raise ValueError(f"device must be 'cpu' or 'cuda', not {name!r}.")
    if name == "cpu":
        return CPU
    try:
        # First, or each call without it would load our back end again, only to fail in it.
        importlib.import_module("cupy")
        from .cuda import Cuda
    except ImportError as error:
        raise ImportError(
            "device='cuda' needs an NVIDIA GPU and the `gpu` extra. Without them, "
            f"set device='cpu'. Importing CuPy gave: {error}"
        ) from None
    return Cuda()


def device_or_cpu(name: str) -> Device:
    """For a fitted model, which has to work wherever it is loaded."""
    try:
        return device_named(name)
    except (ImportError, OSError):
        return CPU
