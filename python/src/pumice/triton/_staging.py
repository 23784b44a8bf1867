"""Copies of a kernel's arrays in device memory, for the time of one launch."""

import contextlib
import copy
import ctypes
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

from pumice import _served
from pumice.triton import _hip
from pumice.triton._array import rebuild

_ALIGNMENT = 16  # Triton compiles a kernel for whether each address is a multiple of this
_MOST_RUNS = 1 << 16  # of one array; past that the gaps in its inner dimensions are allowed


@dataclass
class View:
    """Where the elements of an array lie in the host's memory, and the storage that they are part of."""

    address: int
    item_size: int
    dimensions: list[tuple[int, int]]  # a stride in bytes, and a count
    storage: range
    is_writable: bool

    def runs(self) -> npt.NDArray[np.int64]:
        """List the start and the end of each run of adjacent elements."""
        if any(count == 0 for _, count in self.dimensions):
            return np.empty((0, 2), np.int64)
        first = self.address + sum(min(stride, 0) * (count - 1) for stride, count in self.dimensions)
        outer = sorted((abs(stride), count) for stride, count in self.dimensions if count > 1)
        length = self.item_size
        while outer and (outer[0][0] <= length or np.prod([count for _, count in outer]) > _MOST_RUNS):
            stride, count = outer.pop(0)
            length += stride * (count - 1)
        starts = np.array([first], np.int64)
        for stride, count in outer:
            starts = np.add.outer(np.arange(count) * stride, starts).ravel()
        return np.stack([starts, starts + length], axis=1)


def _extent(array: npt.NDArray[Any]) -> range:
    if array.size == 0:
        return range(array.ctypes.data, array.ctypes.data)
    reaches = [stride * (count - 1) for stride, count in zip(array.strides, array.shape, strict=True)]
    return range(
        array.ctypes.data + sum(reach for reach in reaches if reach < 0),
        array.ctypes.data + sum(reach for reach in reaches if reach > 0) + array.itemsize,
    )


def view_of(value: Any) -> View | None:
    """Describe an array or a tensor on the CPU. Anything else gives None."""
    if isinstance(value, np.ndarray):
        storage, owner = _extent(value), value.base
        while owner is not None:
            if isinstance(owner, np.ndarray) and owner.size > 0:
                whole = _extent(owner)
                storage = range(min(storage.start, whole.start), max(storage.stop, whole.stop))
            owner = getattr(owner, "base", None)
        dimensions = list(zip(value.strides, value.shape, strict=True))
        return View(value.ctypes.data, value.itemsize, dimensions, storage, value.flags.writeable)
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor) and value.device.type == "cpu":
        held, size = value.untyped_storage(), value.element_size()
        dimensions = [(stride * size, count) for stride, count in zip(value.stride(), value.shape, strict=True)]
        storage = range(held.data_ptr(), held.data_ptr() + held.nbytes())
        return View(value.data_ptr() or storage.start, size, dimensions, storage, True)
    if hasattr(value, "data_ptr") and hasattr(value, "base"):  # from triton.reinterpret
        return view_of(value.base)
    return None


def merge(runs: npt.NDArray[np.int64]) -> npt.NDArray[np.int64]:
    """Sort runs, and join those that touch."""
    runs = runs[np.argsort(runs[:, 0])]
    ends = np.maximum.accumulate(runs[:, 1])
    is_first = np.ones(len(runs), bool)
    is_first[1:] = runs[1:, 0] > ends[:-1]
    return np.stack([runs[is_first, 0], ends[np.roll(is_first, -1)]], axis=1)


@dataclass
class _Buffer:
    """A copy of some storage. All of that is copied, as it would all be on a card, and the checkers are told which part is meant."""

    host: range
    views: list[View] = field(default_factory=list)
    allocation: int = 0
    is_confined: bool = False

    @property
    def size(self) -> int:
        return max(self.host.start % _ALIGNMENT + len(self.host), 1)

    @property
    def shift(self) -> int:
        """What turns an address of the host's into one of the device's."""
        return self.allocation + self.host.start % _ALIGNMENT - self.host.start

    def upload(self) -> None:
        self.allocation = _hip.allocate(self.size)
        _hip.upload(self.host.start + self.shift, self.host.start, len(self.host))
        parts = merge(np.concatenate([view.runs() for view in self.views])) + self.shift
        self.is_confined = not np.array_equal(parts, [self._whole()])
        if self.is_confined:
            self._confine(parts)

    def _whole(self) -> list[int]:
        return [self.allocation, self.allocation + self.size]

    def _confine(self, parts: npt.NDArray[np.int64]) -> None:
        ranges = np.concatenate([[self._whole()], parts])
        ranges[:, 1] -= ranges[:, 0]
        _served.confine(ranges.ctypes.data, len(ranges))

    def download(self) -> None:
        if self.is_confined:  # HIP may copy with a kernel
            self._confine(np.array([self._whole()], np.int64))
        if any(view.is_writable for view in self.views):
            _hip.download(self.host.start, self.host.start + self.shift, len(self.host))
            return
        after = ctypes.create_string_buffer(len(self.host))
        _hip.download(ctypes.addressof(after), self.host.start + self.shift, len(self.host))
        if after.raw != ctypes.string_at(self.host.start, len(self.host)):
            raise ValueError("the kernel has written to an array that is read-only")


@dataclass
class _Pointer:
    """An argument that Triton's launcher takes for a tensor on the device."""

    view: View
    buffer: _Buffer | None = None

    def data_ptr(self) -> int:
        assert self.buffer is not None
        return self.view.address + self.buffer.shift


def _replace_arrays(value: Any, pointers: list[_Pointer]) -> Any:
    if view := view_of(value):
        pointers.append(_Pointer(view))
        return pointers[-1]
    if isinstance(value, tuple):
        return rebuild(value, [_replace_arrays(item, pointers) for item in value])
    if hasattr(value, "block_shape") and hasattr(value, "base"):  # a tensor descriptor
        value = copy.copy(value)
        value.base = _replace_arrays(value.base, pointers)
    return value


def _share_buffers(pointers: list[_Pointer]) -> list[_Buffer]:
    """Give one buffer to arrays whose storage overlaps, so that a kernel sees its own stores through either."""
    buffers: list[_Buffer] = []
    for pointer in sorted(pointers, key=lambda p: p.view.storage.start):
        storage = pointer.view.storage
        if buffers and storage.start < buffers[-1].host.stop:
            buffers[-1].host = range(buffers[-1].host.start, max(buffers[-1].host.stop, storage.stop))
        else:
            buffers.append(_Buffer(storage))
        buffers[-1].views.append(pointer.view)
        pointer.buffer = buffers[-1]
    return buffers


@contextlib.contextmanager
def staged(args: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """Give a launch its arguments with device memory for arrays. Afterwards wait for it, and copy the arrays back."""
    pointers: list[_Pointer] = []
    args = _replace_arrays(args, pointers)
    buffers = _share_buffers(pointers)
    try:
        for buffer in buffers:
            buffer.upload()
        yield args
        _hip.synchronize()
        for buffer in buffers:
            buffer.download()
    finally:
        for buffer in buffers:
            _hip.free(buffer.allocation)
