"""Kernels of the kinds that Triton's users write first."""

import numpy as np
import triton
import triton.language as tl

import pumice.triton


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def softmax(x, y, x_stride, y_stride, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * x_stride + i, i < n, -float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + tl.program_id(0) * y_stride + i, powers / tl.sum(powers, 0), i < n)


@triton.jit
def layer_norm(x, y, weight, bias, n, epsilon, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * n + i, i < n, 0).to(tl.float32)
    centred = tl.where(i < n, row - tl.sum(row, 0) / n, 0)
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / n + epsilon)
    tl.store(y + tl.program_id(0) * n + i, centred * scale * tl.load(weight + i, i < n) + tl.load(bias + i, i < n), i < n)


@triton.autotune([triton.Config({"TILE": 32}, num_warps=2), triton.Config({"TILE": 64}, num_warps=4)], key=["m", "n", "k"])
@triton.jit
def matmul(a, b, c, m, n, k, a_strides, b_strides, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, 32):
        inner = start + tl.arange(0, 32)
        x = tl.load(a + rows * a_strides[0] + inner[None, :] * a_strides[1], (rows < m) & (inner[None, :] < k), 0.0)
        y = tl.load(b + inner[:, None] * b_strides[0] + columns * b_strides[1], (inner[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(x, y, total)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


def multiply(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = np.empty((m, n), np.float32)
    strides = pumice.triton.tensor(a).stride(), pumice.triton.tensor(b).stride()
    matmul[lambda meta: (triton.cdiv(m, meta["TILE"]), triton.cdiv(n, meta["TILE"]))](a, b, c, m, n, k, *strides)
    return c


@triton.jit
def attention(q, k, v, out, length, scale, WIDTH: tl.constexpr, TILE: tl.constexpr):
    """Flash attention with a causal mask, for one tile of queries of one head."""
    head = tl.program_id(1) * length * WIDTH
    rows, depth = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, WIDTH)
    queries = tl.load(q + head + rows[:, None] * WIDTH + depth[None, :], rows[:, None] < length, 0.0)
    top, total = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    result = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        columns = start + tl.arange(0, TILE)
        keys = tl.load(k + head + columns[None, :] * WIDTH + depth[:, None], columns[None, :] < length, 0.0)
        scores = tl.where(rows[:, None] >= columns[None, :], tl.dot(queries, keys) * scale, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        values = tl.load(v + head + columns[:, None] * WIDTH + depth[None, :], columns[:, None] < length, 0.0)
        result = tl.dot(weights.to(tl.float16), values, result * decay[:, None])
        top, total = new_top, total * decay + tl.sum(weights, 1)
    tl.store(out + head + rows[:, None] * WIDTH + depth[None, :], result / total[:, None], rows[:, None] < length)


def attend(q, k, v, out, tile=64):
    heads, length, width = q.shape
    attention[triton.cdiv(length, tile), heads](q, k, v, out, length, width**-0.5, width, tile)


def softmax_of(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def attention_of(q, k, v):
    q, k, v = (x.astype(np.float32) for x in (q, k, v))
    scores = q @ k.transpose(0, 2, 1) * q.shape[2] ** -0.5
    return softmax_of(np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)) @ v
