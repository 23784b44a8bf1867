"""Importing this module lets Triton use an AMD GPU without PyTorch for ROCm, and so pumice's emulated one.

Kernels then take NumPy arrays and PyTorch tensors on the CPU. Where PyTorch for ROCm is installed, the import changes nothing.
"""

import importlib
import importlib.util

from pumice.triton import _driver
from pumice.triton._array import Tensor, tensor
from pumice.triton._hip import HIPError

__all__ = ["HIPError", "Tensor", "tensor"]


def _has_torch_for_rocm() -> bool:
    return importlib.util.find_spec("torch") is not None and importlib.import_module("torch").version.hip is not None


if not _has_torch_for_rocm():
    _driver.install()
