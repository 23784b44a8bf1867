"""The part of the plugin that runs under `pumice run`."""

import ctypes
import json
import os
import warnings
from collections.abc import Generator, Sequence
from typing import Any

import pytest
from _pytest.terminal import TerminalReporter

from pumice import _served
from pumice.pytest_plugin._machine import Machine, Machines

_SEED = "_pumice_seed"  # a parameter that no test asks for
_PATIENCE = 30  # seconds for which kernels that a test has left running are awaited


class Worker:
    """Collects the tests of one GPU, with every seed, and then runs those that the controller names."""

    def __init__(self, config: pytest.Config, orders: str, machines: Machines) -> None:
        given = json.loads(orders)
        self.machine = Machine(given["gpu"], given["seed"])
        self._config, self._machines = config, machines
        self._requests, self._answers = os.fdopen(given["requests"]), os.fdopen(given["answers"], "w")
        os.set_inheritable(given["requests"], False)
        os.set_inheritable(given["answers"], False)
        self._output = os.dup(2)  # the controller's file, whatever a test does to its own
        self._wanted_gpus: dict[str, None] = {}
        self._has_faulted = False
        # These are the controller's business.
        vars(config.option).update(xmlpath=None, maxfail=0, numprocesses=0, dist="no", tx=[], distload=False)
        config.option.basetemp = given["basetemp"] and f"{given['basetemp']}-pumice-{os.getpid()}"

    def register(self) -> None:
        plugins = self._config.pluginmanager
        plugins.register(self, "pumice-worker")
        if plugins.unregister(name="terminalreporter"):
            plugins.register(TerminalReporter(self._config, open(os.devnull, "w")), "terminalreporter")  # noqa: SIM115

    def _send(self, kind: str, **fields: Any) -> None:
        print(json.dumps({"kind": kind, **fields}, default=repr), file=self._answers, flush=True)

    def _send_report(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        fields = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        self._send("report", report=fields, printed=os.fstat(self._output).st_size)

    def _machines_of(self, node: pytest.Item) -> Machines:
        return self._machines.for_test(node.get_closest_marker("pumice"))

    @pytest.hookimpl(trylast=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        machines = self._machines_of(metafunc.definition)
        names = [machines.name(Machine(self.machine.gpu, seed)) for seed in machines.seeds]
        if any(names):
            metafunc.fixturenames.append(_SEED)
            metafunc.parametrize(_SEED, machines.seeds, ids=names)

    def _runs_of(self, item: pytest.Item) -> list[tuple[int, str]]:
        """Give a test's seed. One that cannot have parameters, as in unittest, has several, each with a name to add to its id."""
        if (call := getattr(item, "callspec", None)) and _SEED in call.params:
            return [(call.params[_SEED], "")]
        machines = self._machines_of(item)
        return [(seed, machines.name(Machine(self.machine.gpu, seed))) for seed in machines.seeds]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            self._wanted_gpus.update(dict.fromkeys(self._machines_of(item).gpus))
        items[:] = [item for item in items if self.machine.gpu in self._machines_of(item).gpus]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._send_report(report)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._send("deselected", ids=[item.nodeid for item in items])

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str, nodeid: str) -> None:
        w = warning_message
        self._send("warning", text=str(w.message), category=w.category.__name__, file=w.filename, line=w.lineno, when=when, id=nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._config.pluginmanager.unregister(name="lfplugin")  # the controller records the failures
        tests = []
        for item in session.items:
            for seed, name in self._runs_of(item):
                tests.append({"id": item.nodeid, "suffix": name and f"[{name}]", "seed": seed, "location": item.location})
        self._send("collected", tests=tests, gpus=list(self._wanted_gpus))

        items = {item.nodeid: item for item in session.items}
        for line in self._requests:
            request = json.loads(line)
            if request["id"] not in items:
                raise pytest.UsageError(f"{request['id']} is missing from a second collection; tests must have the same ids each time")
            self._config.hook.pytest_runtest_protocol(item=items[request["id"]], nextitem=items.get(request["next"]))
            self._send("finished", has_faulted=self._has_faulted)
        return True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Fail the phase before other plugins look at it, so that xfail covers a finding too."""
        taken = _served.take_report(_PATIENCE)
        self._has_faulted = self._has_faulted or bool(taken.faults)
        if complaints := "\n\n".join(f"pumice: {text}" for text in taken.faults + taken.findings):
            earlier = call.excinfo and call.excinfo.getrepr(style="short")
            try:
                pytest.fail(complaints + (f"\n\nThe test then raised:\n{earlier}" if earlier else ""), pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()
                call.excinfo.value.__context__ = None
        return (yield)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        ctypes.CDLL(None).fflush(None)
        self._send_report(report)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        """Leave a status only for what the controller has not heard of."""
        if exitstatus in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.OK
