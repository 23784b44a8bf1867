"""Compiles a matrix product and a softmax with Triton, which needs no GPU for that.

Usage: triton_kernels.py TARGET FOLDER. Writes FOLDER/NAME.hsaco, and prints how to launch each, as JSON.
"""

import json
import pathlib
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.amd import gfx1250


@triton.jit
def matmul(a, b, c, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr, TYPE: tl.constexpr, SUM: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), SUM)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        x = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        y = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(x.to(TYPE), y.to(TYPE), total, out_dtype=SUM)
    tl.store(c + rows * n + columns, total.to(tl.float32), (rows < m) & (columns < n))


@triton.jit
def dense(a, b, c, TILE: tl.constexpr):
    """One tile, with a depth of 256, in the operands' own type: gfx950 transposes b as it reads LDS."""
    i, k = tl.arange(0, TILE), tl.arange(0, 128)
    total = tl.zeros((TILE, TILE), tl.int32 if a.dtype.element_ty.is_int() else tl.float32)
    for start in range(0, 256, 128):
        x = tl.load(a + i[:, None] * 256 + start + k[None, :])
        y = tl.load(b + (start + k[:, None]) * TILE + i[None, :])
        total = tl.dot(x, y, total, out_dtype=total.dtype)
    tl.store(c + i[:, None] * TILE + i[None, :], total.to(tl.float32))


@triton.jit
def scaled(a, a_scale, b, b_scale, c, TILE: tl.constexpr):
    """One tile of fp8 times fp4, with a depth of 256 and a scale for every 32 elements."""
    i, k, pairs, groups = tl.arange(0, TILE), tl.arange(0, 256), tl.arange(0, 128), tl.arange(0, 8)
    x = tl.load(a + i[:, None] * 256 + k[None, :])
    y = tl.load(b + pairs[:, None] * TILE + i[None, :])
    scales = i[:, None] * 8 + groups[None, :]
    total = tl.dot_scaled(x, tl.load(a_scale + scales), "e4m3", y, tl.load(b_scale + scales), "e2m1")
    tl.store(c + i[:, None] * TILE + i[None, :], total)


@triton.jit
def softmax(x, y, n, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    row = tl.load(x + tl.program_id(0) * n + columns, columns < n, -float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + tl.program_id(0) * n + columns, powers / tl.sum(powers, 0), columns < n)


@gluon.jit
def staged(a, b, c, m, n, k, TILE: gl.constexpr, BARRIER: gl.constexpr):
    """A product on gfx1250, whose tensor mover fetches tiles that overhang the matrices, pads them, and stores the result."""
    mma: gl.constexpr = gl.amd.AMDWMMALayout(3, True, [2, 2], [16, 16, 32])
    padded: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[TILE, 8]], [TILE, TILE], [1, 0])
    plain: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
    row, column = gl.program_id(0) * TILE, gl.program_id(1) * TILE
    left = gfx1250.tdm.make_tensor_descriptor(a, (m, k), (k, 1), (TILE, TILE), padded)
    right = gfx1250.tdm.make_tensor_descriptor(b, (k, n), (n, 1), (TILE, TILE), padded)
    x, y = gl.allocate_shared_memory(gl.float16, [TILE, TILE], padded), gl.allocate_shared_memory(gl.float16, [TILE, TILE], padded)
    barrier = gl.allocate_shared_memory(gl.int64, [1], gfx1250.mbarrier.MBarrierLayout())
    gfx1250.mbarrier.init(barrier, 8)  # two loads by each of four waves
    total = gl.zeros((TILE, TILE), gl.float32, mma)
    for start in range(0, k, TILE):
        gl.thread_barrier()
        if BARRIER:
            gfx1250.tdm.async_load(left, [row, start], x, mbarrier=barrier)
            gfx1250.tdm.async_load(right, [start, column], y, mbarrier=barrier)
            gfx1250.mbarrier.wait(barrier, start // TILE % 2)
        else:
            gfx1250.tdm.async_load(left, [row, start], x)
            gfx1250.tdm.async_load(right, [start, column], y)
            gfx1250.tdm.async_wait(0)
        total = gfx1250.wmma(x.load(gl.DotOperandLayout(0, mma, 8)), y.load(gl.DotOperandLayout(1, mma, 8)), total)
    result = gl.allocate_shared_memory(gl.float32, [TILE, TILE], plain, total)
    gl.thread_barrier()
    gfx1250.tdm.async_store(gfx1250.tdm.make_tensor_descriptor(c, (m, n), (n, 1), (TILE, TILE), plain), [row, column], result)
    gfx1250.tdm.async_wait(0)


@gluon.jit
def copied(a, b, c, TILE: gl.constexpr, TYPE: gl.constexpr, DEPTH: gl.constexpr, WIDTH: gl.constexpr):
    """As dense, on gfx1250, with asynchronous loads into LDS. DEPTH and WIDTH choose the instruction."""
    mma: gl.constexpr = gl.amd.AMDWMMALayout(3, True, [1, 1], [16, 16, DEPTH])
    blocked: gl.constexpr = gl.BlockedLayout([1, 8], [8, 4], [1, 1], [1, 0])
    shared: gl.constexpr = gl.SwizzledSharedLayout(8, 1, 2, [1, 0])
    down: gl.constexpr = gl.SliceLayout(1, blocked)
    across: gl.constexpr = gl.SliceLayout(0, blocked)
    i, j = gl.arange(0, TILE, down)[:, None], gl.arange(0, TILE, across)[None, :]
    x, y = gl.allocate_shared_memory(gl.float16, [TILE, 128], shared), gl.allocate_shared_memory(gl.float16, [128, TILE], shared)
    total = gl.zeros((TILE, TILE), gl.float32, mma)
    for start in range(0, 256, 128):
        gfx1250.async_copy.global_to_shared(x, a + i * 256 + start + gl.arange(0, 128, across)[None, :])
        gfx1250.async_copy.global_to_shared(y, b + (start + gl.arange(0, 128, down)[:, None]) * TILE + j)
        gfx1250.async_copy.commit_group()
        gfx1250.async_copy.wait_group(0)
        left, right = x.load(gl.DotOperandLayout(0, mma, WIDTH)), y.load(gl.DotOperandLayout(1, mma, WIDTH))
        total = gfx1250.wmma(left.to(TYPE), right.to(TYPE), total)
    gl.store(c + i * TILE + j, gl.convert_layout(total, blocked))


target, folder = sys.argv[1], pathlib.Path(sys.argv[2])
lanes = 64 if target.startswith("gfx9") else 32
launches = []


def build(name, function, pointers, constants, **options):
    signature = {arg: "constexpr" if arg in constants else "i32" for arg in function.arg_names}
    signature.update(zip(function.arg_names, ("*" + element for element in pointers), strict=False))
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(len(pointers))}
    source = GluonASTSource if function.is_gluon() else ASTSource
    kernel = triton.compile(source(function, signature, constants, aligned), GPUTarget("hip", target, lanes), options)
    (folder / f"{name}.hsaco").write_bytes(kernel.asm["hsaco"])
    launches.append({
        "file": f"{name}.hsaco",
        "kernel": kernel.name,
        "block": kernel.metadata.num_warps * lanes,
        "lds": kernel.metadata.shared,
        "element": pointers[0],
        "tile": constants.get("TILE", 0),
    })


types = [tl.float16, tl.bfloat16, tl.float32, tl.int8]
if target == "gfx942":
    types += [tl.float8e4b8, tl.float8e5b16]
elif target in ("gfx950", "gfx1201"):
    types += [tl.float8e4nv, tl.float8e5]
for element in [tl.float32] if target == "gfx1250" else types:  # where it uses no WMMA, but every bank of registers
    for tile, depth, warps in (64, 32, 4), (16, 128, 1):
        constants = {"TILE": tile, "DEPTH": depth, "TYPE": element, "SUM": tl.int32 if element.is_int() else tl.float32}
        build(f"matmul-{element}-{tile}", matmul, ["fp32"] * 3, constants, num_warps=warps)
for tile in 16, 32:
    for element in "fp16", "i8":
        build(f"dense-{element}-{tile}", dense, [element, element, "fp32"], {"TILE": tile}, num_warps=1)
    if target in ("gfx950", "gfx1250"):
        build(f"scaled-{tile}", scaled, ["u8"] * 4 + ["fp32"], {"TILE": tile}, num_warps=2)  # one would not use v_mfma_scale
if target == "gfx1250":
    forms = (tl.float16, 32, 8), (tl.bfloat16, 32, 8), (tl.float8e4nv, 64, 8), (tl.float8e5, 128, 16), (tl.float32, 4, 2)
    for element, depth, width in forms:
        constants = {"TILE": 32, "TYPE": element, "DEPTH": depth, "WIDTH": width}
        build(f"copied-{element}", copied, ["fp16", "fp16", "fp32"], constants, num_warps=1)
    for barrier in False, True:
        build(f"staged-{barrier}", staged, ["fp16", "fp16", "fp32"], {"TILE": 32, "BARRIER": barrier}, num_warps=4)
build("softmax", softmax, ["fp32"] * 2, {"WIDTH": 1024})
json.dump(launches, sys.stdout)
