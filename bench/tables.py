"""What each measurement is asked, and how it writes its figures as Markdown."""
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.programs import SETS, Program


@dataclass(frozen=True)
class Request:
    seconds: int
    trials: int
    only: Sequence[str]  # names of programs or sets; empty for the measurement's own choice
    plot: Path
    old_releases: Path | None
    other_build: Path | None
    mset: Path | None

    def programs(self, *usual: str) -> list[tuple[str, Program]]:
        """Each with the name of its set."""
        names = self.only or usual
        return [(title, program) for title, programs in SETS.items() for program in programs
                if title in names or program.name in names]

    def wants(self, name: str) -> bool:
        return not self.only or name in self.only


def number(value: float) -> str:
    """Whole from 100 up, and three digits below."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def medians(rows: Iterable[Sequence[float]]) -> list[float]:
    """Of each column."""
    return [median(column) for column in zip(*rows)]


def spread(values: Iterable[float]) -> str:
    """The median, and the range if there is one."""
    ordered = sorted(values)
    low, middle, high = number(ordered[0]), number(median(ordered)), number(ordered[-1])
    return middle if low == high else f"{middle} ({low}–{high})"


def show(caption: str, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    print(f"{caption}\n")
    for line in lines:
        cells = [cell if isinstance(cell, str) else number(cell) for cell in line]
        print("| " + " | ".join(cells + [""] * (len(header) - len(cells))) + " |")
    print(flush=True)
