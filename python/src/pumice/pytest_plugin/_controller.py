"""The part of the plugin that runs in pytest's own process, or in each of xdist's."""

import sys
import warnings
from pathlib import Path
from typing import Any

import pytest

from pumice.pytest_plugin._machine import Machine, Machines
from pumice.pytest_plugin._process import WorkerEndedError, WorkerProcess


class RemoteTest(pytest.Item):
    """Stands for a test that a worker has collected."""

    def __init__(self, *, machine: Machine, remote_id: str, place: tuple[str, int | None, str], **node: Any) -> None:
        super().__init__(**node)
        self.machine, self.remote_id, self._place = machine, remote_id, place

    def reportinfo(self) -> tuple[Path, int | None, str]:
        file, line, name = self._place
        return self.config.rootpath / file, line, name

    def runtest(self) -> None:
        raise RuntimeError("a worker runs this test")


class Controller:
    """Has one worker at a time, and tells pytest what that does."""

    def __init__(self, config: pytest.Config, command: list[str], machines: Machines) -> None:
        self._config, self._command, self._machines = config, command, machines
        self._worker: WorkerProcess | None = None
        self._told: set[tuple[str, str]] = set()  # of collection, which each worker repeats
        self._is_testing = False

    def pytest_report_header(self) -> str:
        return f"pumice: {', '.join(self._machines.gpus)}; seeds: {len(self._machines.seeds)}"

    def _is_news(self, kind: str, text: str) -> bool:
        is_news = (kind, text) not in self._told
        self._told.add((kind, text))
        return is_news

    def _start(self, session: pytest.Session, machine: Machine) -> dict[str, Any]:
        """Give what the new worker has collected."""
        self._stop(session)
        self._worker = WorkerProcess(self._config, self._command, machine)
        while (answer := self._worker.receive())["kind"] != "collected":
            if answer["kind"] == "deselected":
                ids = [nodeid for nodeid in answer["ids"] if self._is_news("deselected", nodeid)]
                self._config.hook.pytest_deselected(items=[self._stand_in(session, machine, nodeid) for nodeid in ids])
            elif answer["kind"] == "warning":
                if self._is_news("warning", answer["text"]):
                    self._warn(answer)
            elif self._is_news("report", answer["report"]["nodeid"]):
                self._config.hook.pytest_collectreport(report=self._decode(answer))
        return answer

    def _stop(self, session: pytest.Session) -> None:
        worker, self._worker = self._worker, None
        if worker and (complaint := worker.close(interrupts=self._is_testing)) and not self._is_testing:
            report = pytest.CollectReport(f"pumice[{worker.machine.gpu}-seed{worker.machine.seed}]", "failed", complaint, None)
            self._config.hook.pytest_collectreport(report=report)
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _discard(self) -> None:
        """End a worker whose failure has been reported."""
        if self._worker:
            self._worker.close(interrupts=True)
        self._worker = None

    def _decode(self, answer: dict[str, Any]) -> Any:
        report = self._config.hook.pytest_report_from_serializable(config=self._config, data=answer["report"])
        if isinstance(report.longrepr, list):  # a skip's, which JSON has changed
            report.longrepr = tuple(report.longrepr)
        report.sections = [tuple(section) for section in report.sections]
        return report

    def _warn(self, answer: dict[str, Any]) -> None:
        text = f"{answer['category']}: {answer['text']}"
        message = warnings.WarningMessage(UserWarning(text), UserWarning, answer["file"], answer["line"])
        self._config.hook.pytest_warning_recorded.call_historic(
            kwargs={"warning_message": message, "when": answer["when"], "nodeid": answer["id"], "location": None}
        )

    def _stand_in(self, session: pytest.Session, machine: Machine, remote_id: str, suffix: str = "", place: Any = None) -> RemoteTest:
        file, line, name = place or (remote_id.partition("::")[0], None, remote_id)
        return RemoteTest.from_parent(
            session,
            name=remote_id.rpartition("::")[2] + suffix,
            nodeid=remote_id + suffix,
            path=self._config.rootpath / file,
            machine=machine,
            remote_id=remote_id,
            place=(file, line, name + suffix),
        )

    def pytest_collection(self, session: pytest.Session) -> bool | None:
        if self._config.pluginmanager.has_plugin("dsession"):  # xdist's workers collect
            return None
        tests: list[RemoteTest] = []
        gpus = list(self._machines.gpus)
        for gpu in gpus:  # which grows by those that markers name
            try:
                collected = self._start(session, Machine(gpu, self._machines.seeds[0]))
            except WorkerEndedError as error:
                self._discard()
                self._config.hook.pytest_collectreport(report=pytest.CollectReport(f"pumice[{gpu}]", "failed", str(error), None))
                continue
            gpus += [other for other in collected["gpus"] if other not in gpus]
            tests += [
                self._stand_in(session, Machine(gpu, test["seed"]), test["id"], test["suffix"], test["location"])
                for test in collected["tests"]
            ]
        tests.sort(key=lambda test: (gpus.index(test.machine.gpu), test.machine.seed))
        session.items = list(tests)
        session.testscollected = len(tests)
        self._config.hook.pytest_collectreport(report=pytest.CollectReport("", "passed", None, list(session.items)))
        self._config.hook.pytest_collection_finish(session=session)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if not isinstance(item, RemoteTest):
            return None
        self._config.hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        phase = ["setup"]
        try:
            if self._worker is None or self._worker.machine != item.machine:
                self._start(item.session, item.machine)
            follows = isinstance(nextitem, RemoteTest) and nextitem.machine == item.machine
            self._run(item, nextitem.remote_id if follows and isinstance(nextitem, RemoteTest) else None, phase)
        except WorkerEndedError as error:
            self._discard()
            self._report_end(item, phase[0], str(error))
        self._is_testing = False
        self._config.hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _run(self, test: RemoteTest, next_id: str | None, phase: list[str]) -> None:
        """Relay a test's reports, and keep `phase` at the one that is running."""
        assert self._worker is not None
        self._is_testing = True
        self._worker.send({"id": test.remote_id, "next": next_id})
        while (answer := self._worker.receive())["kind"] != "finished":
            if answer["kind"] == "warning":
                self._warn(answer)
                continue
            report = self._decode(answer)
            report.nodeid, report.location = test.nodeid, test.location
            phase[0] = "call" if report.when == "setup" and report.passed else "teardown"
            output = self._worker.take_output(answer["printed"])
            if self._config.option.capture == "no":
                sys.stderr.write(output)
            elif output:
                report.sections.append((f"Captured output of the GPU and of C during {report.when}", output))
            self._config.hook.pytest_runtest_logreport(report=report)
        if answer["has_faulted"]:  # its queues will never run again
            self._discard()

    def _report_end(self, test: RemoteTest, phase: Any, text: str) -> None:
        reports = [pytest.TestReport(test.nodeid, test.location, {}, "failed", text, phase)]
        if phase != "teardown":
            reports.append(pytest.TestReport(test.nodeid, test.location, {}, "passed", None, "teardown"))
        for report in reports:
            self._config.hook.pytest_runtest_logreport(report=report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._stop(session)
