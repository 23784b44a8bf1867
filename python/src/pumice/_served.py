"""What a process can ask of the `pumice run` that serves it."""

import ctypes
import json
import time
from dataclasses import dataclass, field
from pathlib import Path

_FOLDER = Path("/sys/devices/pumice")
_NOTE_REQUEST = 0x40204BFE
_CONFINED = 100


def is_served() -> bool:
    """Report whether this process runs under `pumice run`."""
    return _FOLDER.exists()


def seed() -> int:
    """Give the machine's seed, or 0 on a real GPU."""
    try:
        return int((_FOLDER / "seed").read_text())
    except FileNotFoundError:
        return 0


def confine(ranges: int, count: int) -> None:
    """Tell the checkers which parts of an allocation kernels may use.

    At the address `ranges` lie `count` pairs of 64-bit words, each an address and a length: the allocation, and then its parts.
    """
    note = (ctypes.c_uint64 * 4)(_CONFINED, ranges, count, 0)
    ctypes.CDLL(None).ioctl(-1, ctypes.c_ulong(_NOTE_REQUEST), note)  # it fails if no checker runs


@dataclass
class Report:
    """What the machine has to say against the job."""

    findings: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def take_report(patience: float) -> Report:
    """Take the findings and faults since the last call, once the GPUs are idle or so many seconds have passed."""
    report = Report()
    deadline = time.monotonic() + patience
    while True:
        taken = json.loads((_FOLDER / "report").read_bytes())
        report.findings += taken.get("findings", [])
        report.faults += taken.get("faults", [])
        if not taken["busy"] or time.monotonic() > deadline:
            return report
        time.sleep(0.01)
