"""These run pytest with the plugin, on suites of their own."""

import json
import xml.etree.ElementTree as xml

import pytest

pytest_plugins = ["pytester"]

KERNELS = """
import numpy as np, pytest, triton, triton.language as tl
import pumice.triton

TARGET = triton.runtime.driver.active.get_current_target().arch  # which needs a GPU while tests are collected

@triton.jit(debug=True)
def clear(x, n, STRAY: tl.constexpr, MASKED: tl.constexpr):
    i = tl.arange(0, 64)
    tl.device_assert(n > 0, "n is positive")
    tl.store((tl.cast(4096, tl.int64).to(x.dtype) if STRAY else x) + i, 0, i < n if MASKED else None)

def run(n=50, stray=False, masked=True):
    x = np.ones(50, np.int32)
    clear[(1,)](x, n, stray, masked)
    assert not x.any()

def test_first(): run()
def test_unmasked(): run(masked=False)
def test_between(): run()
def test_unmasked_again(): run(masked=False)
def test_stray(): run(stray=True)
def test_after_a_fault(): run()
def test_assertion(): run(n=0)
@pytest.mark.xfail(strict=True)
def test_known(): run(masked=False)
def test_last(): run()
"""


def outcomes(pytester, *args):
    """Run pytest, and give the text of each test's failure, or None."""
    result = pytester.runpytest_subprocess("--junitxml=out.xml", *args)
    cases = xml.parse(pytester.path / "out.xml").iter("testcase")
    return result, {case.get("name"): next((e.text for e in case if e.tag in ("failure", "error")), None) for case in cases}


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_finding_or_a_fault_fails_its_own_test(pytester, workers):
    pytester.makepyfile(test_it=KERNELS)
    result, failures = outcomes(pytester, "--pumice-gpu", "mi300x", "--pumice-check", "all", "--pumice-flags=--cus 4", "-n", workers)
    result.assert_outcomes(passed=4, failed=4, xfailed=1)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    for name in "test_unmasked", "test_unmasked_again":
        assert "past the end of an allocation of 200 bytes" in failures[name]
        assert "test_it.py:10" in failures[name]
    assert "memory fault" in failures["test_stray"]
    assert "test_it.py:10" in failures["test_stray"]
    assert result.stdout.str().count("n is positive") in range(1, 6)
    assert "test_it.py:9" in failures["test_assertion"]


def test_tests_range_over_gpus_and_seeds(pytester):
    pytester.makeini("[pytest]\npumice_gpu = gfx942, GFX1100")
    pytester.makepyfile("""
        import pathlib, unittest, warnings, pytest

        def machine():
            properties = pathlib.Path("/sys/class/kfd/kfd/topology/nodes/1/properties").read_text().split()
            return properties[properties.index("gfx_target_version") + 1], int(pathlib.Path("/sys/devices/pumice/seed").read_text())

        @pytest.mark.parametrize("n", [1])
        def test_each(n, pumice_machine, tmp_path):
            assert machine() == ({"gfx942": "90402", "gfx1100": "110000"}[pumice_machine.gpu], pumice_machine.seed)

        @pytest.mark.pumice(gpus="gfx90a", seeds=[7])
        def test_own():
            warnings.warn("mind this")
            assert machine() == ("90010", 7)

        def test_skipped(): pytest.skip("why")
        def test_unwanted(): assert False

        class Old(unittest.TestCase):
            def test_old(self): pass
    """)
    result, failures = outcomes(pytester, "--pumice-seed", "3-4", "-k", "not unwanted", "-rs")
    result.assert_outcomes(passed=9, skipped=4, deselected=4, warnings=1)
    assert {"test_each[1-gfx1100-seed4]", "test_own", "test_old[gfx942-seed3]"} <= failures.keys()


def test_fixtures_last_and_a_crash_is_survived(pytester):
    pytester.makepyfile(test_it="""
        import os, pytest

        @pytest.fixture(scope="session")
        def log():
            with open("log", "a") as file: file.write("(")
            yield
            with open("log", "a") as file: file.write(")")

        def test_crash(): os.write(2, b"last words"); os.abort()
        def test_one(log): pass
        def test_two(log): print("said"); assert False
    """)
    result, failures = outcomes(pytester, "--pumice-gpu=gfx942")
    result.assert_outcomes(passed=1, failed=2)
    assert "last words" in failures["test_crash"]
    assert "SIGABRT" in failures["test_crash"]
    assert (pytester.path / "log").read_text() == "()"
    assert len(json.loads((pytester.path / ".pytest_cache/v/cache/lastfailed").read_text())) == 2
    pytester.runpytest_subprocess("--pumice-gpu=gfx942", "--lf", "-x").assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("source", "args", "want"),
    [
        ("def test(): pass", ["--pumice-gpu=mi3000"], "mi3000"),
        ("def test(): pass", ["--pumice-check=memory"], "no checker is called"),
        ("def test(): pass", ["--pumice-seed=some"], "neither a seed"),
        ("def test(): pass", ["--pumice-seed=1", "missing.py"], "not found"),
        ("import nothing", ["--pumice-gpu=gfx942,gfx90a"], "No module named"),
        ("import pytest\n@pytest.mark.pumice(gpu='x')\ndef test(): pass", ["--pumice-seed=1"], "only the keywords"),
    ],
)
def test_mistakes_fail_the_run(pytester, source, args, want):
    pytester.makepyfile(source)
    result = pytester.runpytest_subprocess(*args)
    assert result.ret not in (pytest.ExitCode.OK, pytest.ExitCode.INTERNAL_ERROR)
    assert want in result.stdout.str() + result.stderr.str()


def test_it_does_nothing_unasked(pytester):
    pytester.makepyfile("def test(pumice_machine): assert pumice_machine is None")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_advice(pytester, monkeypatch):
    ask = "import pumice.triton, triton; triton.runtime.driver.active.get_current_target()"
    assert "start this program with `pumice run" in pytester.runpython_c(ask).stderr.str()
    monkeypatch.setenv("TRITON_LIBHIP_PATH", "/nowhere/libamdhip64.so")
    assert "conda install" in pytester.runpython_c(ask).stderr.str()


def test_it_steps_aside_for_torch_with_rocm(pytester):
    pytester.makepyfile(torch="class version: hip = '7.2'")
    result = pytester.runpython_c("import pumice.triton, triton; print(triton.runtime.driver._active)")
    assert result.outlines == ["None"]
