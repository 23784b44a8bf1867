"""The GPUs and seeds that tests range over."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pytest

_MOST_SEEDS = 10_000


@dataclass(frozen=True)
class Machine:
    """What `pumice run` is to emulate."""

    gpu: str
    seed: int


@dataclass(frozen=True)
class Machines:
    """Every one of some GPUs with every one of some seeds."""

    gpus: tuple[str, ...]
    seeds: tuple[int, ...]

    def name(self, machine: Machine) -> str:
        """Say in a test's id what varies. It is empty if nothing does."""
        parts = [machine.gpu] * (len(self.gpus) > 1) + [f"seed{machine.seed}"] * (len(self.seeds) > 1)
        return "-".join(parts)

    def for_test(self, marker: pytest.Mark | None) -> "Machines":
        """Apply a test's marker."""
        if marker is None:
            return self
        if marker.args or not marker.kwargs.keys() <= {"gpus", "seeds"}:
            raise ValueError("the pumice marker takes only the keywords gpus and seeds")
        gpus, seeds = marker.kwargs.get("gpus", self.gpus), marker.kwargs.get("seeds", self.seeds)
        return Machines(
            parse_gpus([gpus] if isinstance(gpus, str) else gpus),
            parse_seeds([str(seeds)] if isinstance(seeds, str | int) else map(str, seeds)),
        )


def _words(lists: Iterable[str]) -> list[str]:
    return [word for text in lists for word in re.split(r"[,\s]+", text) if word]


def parse_gpus(lists: Iterable[str]) -> tuple[str, ...]:
    """Read lists such as `mi300x,gfx1100:2`."""
    gpus = tuple(dict.fromkeys(word.lower() for word in _words(lists)))
    if not gpus:
        raise ValueError("the list of GPUs is empty")
    return gpus


def parse_seeds(lists: Iterable[str]) -> tuple[int, ...]:
    """Read lists such as `0,5-9`."""
    seeds: dict[int, None] = {}
    for word in _words(lists):
        bounds = re.fullmatch(r"([0-9]{1,19})(?:-([0-9]{1,19}))?", word)
        if bounds is None or int(bounds[2] or bounds[1]) < int(bounds[1]):
            raise ValueError(f"{word!r} is neither a seed nor a range of seeds such as 0-9")
        first, last = int(bounds[1]), int(bounds[2] or bounds[1])
        if len(seeds) + last - first >= _MOST_SEEDS:
            raise ValueError(f"there are more than {_MOST_SEEDS} seeds")
        seeds.update(dict.fromkeys(range(first, last + 1)))
    if not seeds:
        raise ValueError("the list of seeds is empty")
    return tuple(seeds)
