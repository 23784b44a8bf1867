"""A worker as its controller sees it: pytest under `pumice run`, and lines of JSON to and from it."""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from typing import Any

import pytest

from pumice.pytest_plugin._machine import Machine

WORKER_VARIABLE = "PUMICE_PYTEST_WORKER"

# It finds modules where the controller does, however that was started.
_START = f"""import json, os, sys
sys.path[:] = json.loads(os.environ["{WORKER_VARIABLE}"])["path"]
import pytest
sys.exit(pytest.main())"""

_NOISE = re.compile(r'  File ".*/(_pytest|pluggy|pumice/pytest_plugin)/|  File "<string>"|Extension modules: ')
# Triton does not terminate the text of an assertion, so HIP may print stale bytes after it, which start the next line.
_BEFORE_ASSERTION = re.compile(r"(?m)^.+(?=device assertion failed: )")


def _condense(output: str) -> str:
    """Fold the line that every lane has printed, and leave pytest's own frames out of the stack of a crash."""
    output = _BEFORE_ASSERTION.sub("", output)
    lines = (line for line in output.splitlines() if not _NOISE.match(line))
    counted = ((line, len(list(repeats))) for line, repeats in itertools.groupby(lines))
    return "\n".join(f"{line} ({count} times)" if line and count > 1 else line for line, count in counted).rstrip()


class WorkerEndedError(Exception):
    """The worker has ended before it answered."""


class WorkerProcess:
    """One machine's worker. Python's output is captured within it; all else comes here, where it outlasts a crash."""

    def __init__(self, config: pytest.Config, command: list[str], machine: Machine) -> None:
        self.machine = machine
        self._config = config
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - close() closes it
        self._shown = 0
        their_requests, requests = os.pipe()
        answers, their_answers = os.pipe()
        self._requests, self._answers = os.fdopen(requests, "w"), os.fdopen(answers)
        orders = {
            "gpu": machine.gpu,
            "seed": machine.seed,
            "requests": their_requests,
            "answers": their_answers,
            "path": sys.path,
            "basetemp": config.option.basetemp and os.path.abspath(config.option.basetemp),
        }
        is_captured = config.option.capture != "no"
        command = [*command, "--gpu", machine.gpu, "--seed", str(machine.seed), "--", sys.executable, "-c", _START]
        try:
            self._process = subprocess.Popen(
                [*command, *config.invocation_params.args, *(["--capture=sys"] if config.option.capture == "fd" else [])],
                cwd=config.invocation_params.dir,
                env={**os.environ, WORKER_VARIABLE: json.dumps(orders)},
                pass_fds=(their_requests, their_answers),
                stdin=subprocess.DEVNULL if is_captured else None,
                stdout=self._output if is_captured else None,
                stderr=self._output,
            )
        finally:
            os.close(their_requests)
            os.close(their_answers)

    def send(self, request: dict[str, Any]) -> None:
        with contextlib.suppress(BrokenPipeError):  # the next answer is then missing
            print(json.dumps(request), file=self._requests, flush=True)

    def receive(self) -> dict[str, Any]:
        line = self._answers.readline()
        if not line.endswith("\n"):
            raise WorkerEndedError(self._describe_end())
        answer: dict[str, Any] = json.loads(line)
        return answer

    def _describe_end(self) -> str:
        status = self._process.wait()
        how = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        return f"{_condense(self.take_output())}\n\nThe process on {self.machine.gpu}, with seed {self.machine.seed}, {how}.".lstrip()

    def take_output(self, end: int | None = None) -> str:
        """Give what has been printed since the last call, up to an offset. The worker may be ahead of its controller."""
        self._output.seek(self._shown)
        text = self._output.read(-1 if end is None else max(end - self._shown, 0))
        self._shown += len(text)
        return text.decode(errors="replace")

    def close(self, interrupts: bool = False) -> str:
        """Wait for the worker to end. If it fails even so, as it does for a finding outside any test, say why."""
        if interrupts:
            self._process.terminate()
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        with self._answers, self._output:
            self._answers.read()
            return self._describe_end() if self._process.wait() != 0 else ""
