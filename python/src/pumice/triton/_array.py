"""NumPy arrays as Triton expects tensors to be."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt


class Tensor(np.ndarray[Any, Any]):
    """A view of a NumPy array with the methods of a PyTorch tensor that Triton and its users call."""

    def data_ptr(self) -> int:
        """Give the address of the first element."""
        return int(self.ctypes.data)

    def stride(self, dimension: int | None = None) -> Any:
        """Give the strides, or one of them, in elements."""
        if any(step % self.itemsize for step in self.strides):
            raise ValueError(f"the strides {self.strides} are not whole elements of {self.itemsize} bytes")
        strides = tuple(step // self.itemsize for step in self.strides)
        return strides if dimension is None else strides[dimension]

    def numel(self) -> int:
        """Count the elements."""
        return math.prod(self.shape)

    def element_size(self) -> int:
        """Give the bytes of an element."""
        return self.itemsize

    def clone(self) -> "Tensor":
        """Copy the array."""
        return self.copy()

    def copy_(self, source: npt.ArrayLike) -> "Tensor":
        """Overwrite the elements."""
        self[...] = source
        return self

    def zero_(self) -> "Tensor":
        """Set the elements to zero."""
        return self.copy_(0)


def tensor(array: npt.NDArray[Any]) -> Tensor:
    """View an array as a tensor, so that a launcher that was written for PyTorch can call `stride` or `numel`.

    Kernels take plain arrays too.

    >>> tensor(np.zeros((2, 3), np.float32)).T.stride()
    (1, 3)
    """
    if not array.dtype.isnative:
        raise TypeError(f"an array of {array.dtype.str} has the wrong byte order for a GPU; convert it with astype")
    return array.view(Tensor)


def adapt(value: Any) -> Any:
    """Turn a kernel's argument from NumPy into what Triton takes."""
    if isinstance(value, np.ndarray):
        return tensor(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        return rebuild(value, [adapt(item) for item in value])
    return value


def rebuild(original: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    """Make a tuple of the same kind, which may be a named one."""
    return type(original)(*items) if hasattr(original, "_fields") else tuple(items)
