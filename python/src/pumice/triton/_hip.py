"""The few functions of HIP that staging needs."""

import ctypes
import ctypes.util
import functools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from triton.backends.amd import driver as amd

from pumice import _served

_OLDEST = 6  # of HIP's major versions; Triton refuses older ones
_TO_DEVICE, _TO_HOST = 1, 2
_NO_DEVICE = 100

_ADVICE = """pumice.triton needs a HIP runtime of version 6 or newer, and found {found}. Install one in any of these ways:
  conda install -c conda-forge hip-runtime-amd
  apt install libamdhip64-dev        (Debian 13, Ubuntu 25.04 and newer)
or set TRITON_LIBHIP_PATH to its libamdhip64.so."""


class HIPError(RuntimeError):
    """A call of HIP has failed, or HIP cannot be used."""


def _candidates() -> Iterator[Path]:
    if chosen := os.environ.get("TRITON_LIBHIP_PATH"):
        yield Path(chosen)
        return
    for prefix in sys.prefix, sys.base_prefix, os.environ.get("CONDA_PREFIX"):
        if prefix:
            yield from sorted(Path(prefix, "lib").glob("libamdhip64.so*"))
    try:
        yield Path(amd._get_path_to_hip_runtime_dylib.__wrapped__())
    except RuntimeError:
        # Triton looks only for the name without a version, which distributions put in the package of the headers.
        if name := ctypes.util.find_library("amdhip64"):
            yield Path(name)


def _is_too_old(library: Path) -> bool:
    version = re.search(r"\.so\.(\d+)", library.resolve().name)
    return version is not None and int(version[1]) < _OLDEST


@functools.cache
def _library() -> ctypes.CDLL:
    """Load HIP. Triton then finds it among the libraries of the process."""
    found = "none"
    for path in _candidates():
        if _is_too_old(path):
            found = f"only {path.resolve()}"
            continue
        try:
            library = ctypes.CDLL(str(path))
        except OSError as error:
            found = f"one that cannot be loaded ({error})"
            continue
        library.hipGetErrorString.restype = ctypes.c_char_p
        return library
    raise HIPError(_ADVICE.format(found=found))


def _call(name: str, *args: object) -> None:
    library = _library()
    status = getattr(library, name)(*args)
    if status == _NO_DEVICE and not _served.is_served():
        raise HIPError("there is no GPU; start this program with `pumice run -- python ...`, or pytest with --pumice-gpu")
    if status != 0:
        raise HIPError(f"{name}: {library.hipGetErrorString(status).decode()}")


def current_device() -> int:
    device = ctypes.c_int()
    _call("hipGetDeviceCount", ctypes.byref(device))  # which is the one to say that there is none
    _call("hipGetDevice", ctypes.byref(device))
    return device.value


def set_device(device: int) -> None:
    _call("hipSetDevice", device)


def allocate(size: int) -> int:
    address = ctypes.c_void_p()
    _call("hipMalloc", ctypes.byref(address), ctypes.c_size_t(size))
    return address.value or 0


def free(address: int) -> None:
    _library().hipFree(ctypes.c_void_p(address))  # after a fault it fails too, and the fault is what matters


def upload(device: int, host: int, size: int) -> None:
    _call("hipMemcpy", ctypes.c_void_p(device), ctypes.c_void_p(host), ctypes.c_size_t(size), _TO_DEVICE)


def download(host: int, device: int, size: int) -> None:
    _call("hipMemcpy", ctypes.c_void_p(host), ctypes.c_void_p(device), ctypes.c_size_t(size), _TO_HOST)


def synchronize() -> None:
    try:
        _call("hipDeviceSynchronize")
    finally:
        ctypes.CDLL(None).fflush(None)  # what the kernel has printed is in C's buffers
