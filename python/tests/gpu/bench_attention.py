"""Times flash attention under pumice and under Triton's interpreter: python bench_attention.py [GPU [FLAG...]]"""

import os
import subprocess
import sys
import time


def mend_interpreter():
    """That of Triton 3.6 turns a loop's bound into an int in a way that NumPy 2.5 refuses."""
    from triton.runtime import interpreter

    patch = interpreter._patch_lang_tensor

    def mended(tensor, scope):
        patch(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

    interpreter._patch_lang_tensor = mended


def measure(tile):
    import kernels
    import numpy as np
    import torch

    if os.environ.get("TRITON_INTERPRET"):
        mend_interpreter()
    q, k, v = torch.randn(3, 4, 1024, 64, generator=torch.manual_seed(0)).half()
    out, times = torch.zeros(q.shape), []
    for _ in range(4):  # the first compiles
        start = time.perf_counter()
        kernels.attend(q, k, v, out, tile)
        times.append(time.perf_counter() - start)
    np.testing.assert_allclose(out, kernels.attention_of(q.numpy(), k.numpy(), v.numpy()), atol=2e-3)
    print(min(times[1:]))


if __name__ == "__main__" and sys.argv[1:2] == ["--measure"]:
    measure(int(sys.argv[2]))
elif __name__ == "__main__":
    gpu, *flags = sys.argv[1:] or ["gfx942"]
    for tile in "32", "64", "128":
        own = [sys.executable, __file__, "--measure", tile]
        emulated = float(subprocess.check_output(["pumice", "run", "--gpu", gpu, *flags, "--", *own]))
        interpreted = float(subprocess.check_output(own, env={**os.environ, "TRITON_INTERPRET": "1"}))
        print(f"tiles of {tile}: pumice {emulated:.3f} s, the interpreter {interpreted:.3f} s, {interpreted / emulated:.1f} times as long")
