"""What kernels can be given. These need the plugin too, with --pumice-check mem or more."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from numpy.testing import assert_array_equal
from triton.tools.tensor_descriptor import TensorDescriptor

import pumice.triton
from pumice import _served


@triton.jit(do_not_specialize=["from_stride", "to_stride", "n"])
def move(source, target, from_stride, to_stride, n):
    i = tl.arange(0, 64)
    tl.store(target + i * to_stride, tl.load(source + i * from_stride, i < n), i < n)


def findings():
    """Take them before the plugin does."""
    return "\n".join(_served.take_report(10).findings)


@pytest.mark.parametrize("library", [np, torch])
def test_views_of_one_array(library):
    whole = library.arange(100, dtype=library.int32)
    move[(1,)](whole[1:40:2], whole[41::3], 2, 3, 20)
    want = np.arange(100)
    want[41::3] = want[1:40:2]
    assert_array_equal(whole, want)


def test_a_reversed_view():
    source, target = np.arange(10, dtype=np.int32), np.zeros(10, np.int32)
    move[(1,)](source[::-1], target, -1, 1, 10)
    assert_array_equal(target, source[::-1])


@pytest.mark.parametrize("library", [np, torch])
@pytest.mark.parametrize(
    ("view", "stride", "count", "want"),
    [
        (slice(8, 18), 1, 11, "at offset 40 of a run of their elements that has 40 bytes"),
        (slice(8, 28, 2), 1, 10, "at offset 4 of a run of their elements that has 4 bytes"),
        (slice(0, 32), 1, 33, "past the end of an allocation of 128 bytes"),
    ],
)
def test_a_view_has_its_own_bounds(library, view, stride, count, want):
    move[(1,)](library.zeros(32, dtype=library.int32)[view], np.zeros(64, np.int32), stride, 1, count)
    found = findings()
    assert want in found
    assert f"test_arguments.py:{move.fn.__code__.co_firstlineno + 3}" in found


def test_a_view_has_a_start():
    @triton.jit
    def clear_previous(x):
        tl.store(x - 1, 0)

    clear_previous[(1,)](np.zeros(32, np.int32)[8:])
    assert "4 bytes before the first" in findings()


def test_read_only_and_empty_arrays():
    constant, target = np.broadcast_to(np.int32(7), (5,)), np.zeros(5, np.int32)
    move[(1,)](constant, target, 0, 1, 5)
    assert_array_equal(target, 7)
    move[(1,)](np.zeros(0, np.int32), torch.zeros(0, dtype=torch.int32), 1, 1, 0)
    with pytest.raises(ValueError, match="read-only"):
        move[(1,)](np.arange(5, dtype=np.int32), constant, 1, 0, 1)
    with pytest.raises(TypeError, match="byte order"):
        move[(1,)](target.astype(">i4"), target, 1, 1, 5)


def test_bfloat16_and_reinterpretation():
    source, target = torch.linspace(-3, 3, 9, dtype=torch.bfloat16), np.zeros(9, np.int16)
    move[(1,)](source, triton.reinterpret(torch.from_numpy(target), tl.bfloat16), 1, 1, 9)
    assert_array_equal(target, source.view(torch.int16))


def test_a_tensor_descriptor():
    @triton.jit
    def double(tile):
        tile.store([0, 16], 2 * tile.load([0, 16]))

    values = np.ones((10, 24), np.float32)
    double[(1,)](TensorDescriptor.from_tensor(pumice.triton.tensor(values), [16, 16]))
    assert_array_equal(values, np.tile([1] * 16 + [2] * 8, (10, 1)))


@pytest.mark.pumice(seeds="0-1")
def test_tuning_restores_its_outputs(pumice_machine):
    configs = [triton.Config({"STEP": step}) for step in (1, 2)]

    @triton.autotune(configs, key=[], reset_to_zero=["zeroed"], restore_value=["kept"], cache_results=True)
    @triton.jit
    def count(zeroed, kept, STEP: tl.constexpr):
        tl.atomic_add(zeroed, STEP)
        tl.atomic_add(kept, STEP)

    zeroed, kept = np.zeros(1, np.int32), np.full(1, 10, np.int32)
    count[(3,)](zeroed, kept=kept)
    step = count.best_config.kwargs["STEP"]
    assert (zeroed[0], kept[0]) == (3 * step, 10 + 3 * step)
    assert step == 1 or pumice_machine.seed != 0


def test_printing(capfd):
    @triton.jit
    def show(x):
        tl.device_print("value", tl.load(x))

    show[(1,)](np.array([42], np.int32), num_warps=1)
    assert "value: 42" in capfd.readouterr().out


def test_a_benchmark_gives_a_time():
    source, target = np.zeros((2, 64), np.int32)
    assert triton.testing.do_bench(lambda: move[(1,)](source, target, 1, 1, 64), warmup=1, rep=1) > 0
