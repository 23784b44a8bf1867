"""Run these with the plugin, as in `pytest --pumice-gpu gfx942 --pumice-check all`."""

import kernels
import numpy as np
import triton
from numpy.testing import assert_allclose, assert_array_equal


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def test_add(pumice_machine):
    x, y, out = normal(1000), normal(1, 1000)[0], np.zeros(1000, np.float32)
    kernels.add[(4,)](x, y, out, np.int64(1000), BLOCK=256)
    assert_array_equal(out, x + y)
    assert triton.runtime.driver.active.get_current_target().arch == pumice_machine.gpu


def test_softmax():
    x, y = normal(20, 128)[:, 3:103], np.zeros((20, 100), np.float32)
    kernels.softmax[(20,)](x, y, 128, 100, 100, BLOCK=128)
    assert_allclose(y, kernels.softmax_of(x), rtol=1e-5)


def test_layer_norm():
    x, weight, bias = normal(9, 300, dtype=np.float16), normal(300), normal(1, 300)
    y = np.zeros((9, 300), np.float32)
    kernels.layer_norm[(9,)](x, y, weight, bias, 300, 1e-5, BLOCK=512)
    wide = x.astype(np.float64)
    assert_allclose(y, (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5) * weight + bias, atol=1e-5)


def test_matmul():
    a, b = normal(70, 50, dtype=np.float16), normal(90, 50, dtype=np.float16).T
    assert_allclose(kernels.multiply(a, b), a.astype(np.float64) @ b, atol=1e-4)
    assert len(kernels.matmul.configs_timings) == 2


def test_attention():
    q, k, v = normal(3, 2, 100, 32, dtype=np.float16)
    out = np.zeros(q.shape, np.float32)
    kernels.attend(q, k, v, out, tile=32)
    assert_allclose(out, kernels.attention_of(q, k, v), atol=2e-3)
