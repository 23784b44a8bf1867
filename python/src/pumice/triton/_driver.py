"""Triton's driver for AMD GPUs, without PyTorch."""

import functools
import random
import time
import types
from collections.abc import Callable, Sequence
from typing import Any

import triton
from triton.backends.amd import compiler, driver
from triton.runtime import Autotuner, JITFunction

from pumice import _served
from pumice.triton import _hip, _staging
from pumice.triton._array import adapt


class _Launcher:
    """Triton's own launcher, with the host's arrays staged in device memory."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._launch = driver.HIPLauncher(source, metadata)

    def __call__(self, *args: Any) -> None:
        with _staging.staged(args) as on_device:
            self._launch(*on_device)


class _Event:
    """Stands in for torch.cuda.Event. A launch has ended when it returns, so the host's clock will do."""

    def __init__(self, enable_timing: bool = False) -> None:
        self._seconds = 0.0

    def record(self) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: "_Event") -> float:
        return 1000 * (end._seconds - self._seconds)


class _Driver(driver.HIPDriver):  # type: ignore[misc]
    """Loads HIP only when a kernel first needs it, so that a module can be imported where there is no GPU."""

    launcher_cls = _Launcher

    def __init__(self) -> None:
        self._ranks = random.Random(_served.seed())

    @functools.cached_property
    def utils(self) -> Any:
        _hip.current_device()
        return driver.HIPUtils()

    def get_current_device(self) -> int:
        return _hip.current_device()

    def set_current_device(self, device: int) -> None:
        _hip.set_device(device)

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> Any:
        return types.SimpleNamespace(Event=_Event, synchronize=_hip.synchronize)

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, cache: None) -> None:
        pass

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return self._try_once

    def _try_once(self, launch: Callable[[], None], *, quantiles: Sequence[float], **_: Any) -> list[float]:
        """Run a configuration for the checkers to see. The emulator's times mean nothing, so the seed chooses the winner."""
        launch()
        rank = 1 + self._ranks.random() if _served.seed() else 1.0
        return [rank] * len(quantiles)


def _adapt_arguments(interface: Any) -> None:
    run = interface.run

    @functools.wraps(run)
    def adapted(self: Any, *args: Any, **named: Any) -> Any:
        return run(self, *adapt(args), **{name: adapt(value) for name, value in named.items()})

    interface.run = adapted


def _is_within_2gb(value: Any) -> bool:
    """Decide as Triton does, whose own version imports PyTorch. It takes a yes to mean that no offset is negative either."""
    if hasattr(value, "ptr_range"):
        return bool(value.ptr_range() < 2**31)
    view = _staging.view_of(value)
    return view is not None and len(view.storage) < 2**31 and all(stride >= 0 for stride, _ in view.dimensions)


def _tune_afresh(self: Any, key: Any, configs: Any, tune: Callable[[], None]) -> bool:
    """Keep the emulator's choices out of the cache on disk, where a real GPU would find them."""
    tune()
    return False


def install() -> None:
    """Make Triton use the driver."""
    _adapt_arguments(JITFunction)
    _adapt_arguments(Autotuner)
    Autotuner.check_disk_cache = _tune_afresh
    compiler.HIPBackend.is_within_2gb = staticmethod(_is_within_2gb)
    triton.runtime.driver.set_active(_Driver())
