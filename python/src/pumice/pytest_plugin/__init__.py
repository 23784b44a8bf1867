"""A pytest plugin that runs tests on an emulated GPU, and fails those that fault it or draw a finding.

A process has one machine for life, and a fault ends it. So pytest's own process imports no test: it starts a worker under
`pumice run` for each machine, which collects and runs the tests and sends the reports back. Without the options, the plugin does nothing.
"""

import os
import shlex
import shutil
from collections.abc import Generator

import pytest

from pumice import _served
from pumice.pytest_plugin._controller import Controller
from pumice.pytest_plugin._machine import Machine, Machines, parse_gpus, parse_seeds
from pumice.pytest_plugin._process import WORKER_VARIABLE
from pumice.pytest_plugin._worker import Worker

__all__ = ["Machine"]

_OPTIONS = {
    "gpu": "run the tests on these emulated GPUs, such as mi300x,gfx1100:2 (default gfx942)",
    "seed": "run them with these schedules, such as 0-9 (default 0)",
    "check": "fail those in which these checkers find something, such as mem,race or all",
    "flags": "give more flags to `pumice run`, as in --pumice-flags='--memory weak'",
}

_WORKER = pytest.StashKey[Worker]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pumice", "emulated AMD GPUs")
    for name, description in _OPTIONS.items():
        group.addoption(f"--pumice-{name}", action="append", metavar="LIST", help=description)
        parser.addini(f"pumice_{name}", f"the default of --pumice-{name}")


def _setting(config: pytest.Config, name: str) -> list[str]:
    given: list[str] | None = config.getoption(f"pumice_{name}")
    default = config.getini(f"pumice_{name}")
    return given or ([default] if default else [])


def _machines(config: pytest.Config) -> Machines:
    try:
        return Machines(parse_gpus(_setting(config, "gpu") or ["gfx942"]), parse_seeds(_setting(config, "seed") or ["0"]))
    except ValueError as error:
        raise pytest.UsageError(f"pumice: {error}") from None


def _run_command(config: pytest.Config) -> list[str]:
    if _served.is_served():
        raise pytest.UsageError("the --pumice options start machines of their own; do not put `pumice run` before pytest")
    program = shutil.which("pumice")
    if program is None:
        raise pytest.UsageError("pumice is not on PATH; get it with `go install github.com/pumice-gpu/pumice/cmd/pumice@latest`")
    command = [program, "run", "--job-reports"]
    if checkers := _setting(config, "check"):
        command += ["--check", ",".join(checkers)]
    try:
        return command + [word for flags in _setting(config, "flags") for word in shlex.split(flags)]
    except ValueError as error:
        raise pytest.UsageError(f"--pumice-flags: {error}") from None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    # The variable is taken, so that a pytest which a test starts is no worker.
    if orders := os.environ.pop(WORKER_VARIABLE, None):
        config.stash[_WORKER] = Worker(config, orders, _machines(config))
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "pumice(gpus=..., seeds=...): run the test on these, in place of the options' choice")
    if worker := config.stash.get(_WORKER, None):
        worker.register()
    elif any(_setting(config, name) for name in _OPTIONS):
        config.pluginmanager.register(Controller(config, _run_command(config), _machines(config)), "pumice-controller")


@pytest.fixture
def pumice_machine(request: pytest.FixtureRequest) -> Machine | None:
    """The emulated GPU's name and the seed. It is None if the plugin is not running the test."""
    worker = request.config.stash.get(_WORKER, None)
    return worker.machine if worker else None
