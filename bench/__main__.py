"""Takes the measurements of docs/benchmarks.md and prints them as Markdown tables."""
import argparse
import sys
import tempfile
from pathlib import Path

from bench import (bugs, causes, checks, coverage, harnesses, minimizing, processes,
                   reading, speed, stock)
from bench.lab import Lab
from bench.programs import Cache
from bench.tables import Request

# Each with its usual seconds for one campaign (0 if it runs none) and trials.
MEASUREMENTS = {function.__name__: (function, seconds, trials) for function, seconds, trials in [
    (speed.speed, 20, 3), (speed.fork, 10, 3), (speed.overhead, 10, 2), (speed.jobs, 10, 3),
    (speed.versus, 10, 4), (speed.screen, 10, 1), (processes.processes, 5, 3),
    (harnesses.harnesses, 15, 2), (checks.checks, 60, 1),
    (stock.translation, 0, 3), (stock.reset, 0, 3), (stock.native, 5, 3),
    (minimizing.minimizing, 0, 3), (minimizing.scale, 0, 1),
    (reading.reading, 60, 3), (reading.lines, 10, 1),
    (stock.programs, 10, 1), (stock.memory, 600, 1),
    (coverage.coverage, 60, 1), (coverage.ablations, 180, 3), (bugs.bugs, 300, 1),
    (causes.reports, 60, 1), (causes.mset, 0, 1)]}


def parse_options() -> argparse.Namespace:
    listing = [f"  {name:12} {function.__doc__} ({f'{seconds} s, ' * (seconds > 0)}{trials}x)"
               for name, (function, seconds, trials) in MEASUREMENTS.items()]
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__,
                                     epilog="\n".join(["measurements:", *listing]),
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measurements", nargs="*", metavar="MEASUREMENT", help="default: all")
    parser.add_argument("--seconds", type=int, help="the length of each campaign")
    parser.add_argument("--trials", type=int)
    parser.add_argument("--only", type=lambda text: text.split(","), default=[], metavar="A,B",
                        help="programs, or the sets Tools, Parsers and Untuned; for processes, "
                             f"the rows {', '.join(processes.ROWS)}")
    parser.add_argument("--old-releases", type=Path, metavar="DIR", help=bugs.LAYOUT)
    parser.add_argument("--mset", type=Path, metavar="DIR", help=causes.MSET_LAYOUT)
    parser.add_argument("--other-build", type=Path, metavar="DIR",
                        help="where the slime-pt of another commit is")
    parser.add_argument("--plot", type=Path, metavar="SVG", help="default: BUILD/coverage.svg")
    parser.add_argument("--build", type=Path, default=Path("build"), help="where slime-pt is")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/slime-pt-bench",
                        help="keeps the programs' sources and builds")
    options = parser.parse_args()
    for name in set(options.measurements) - set(MEASUREMENTS):
        parser.error(f"there is no measurement {name}; choose from {', '.join(MEASUREMENTS)}")
    return options


def main() -> None:
    options = parse_options()
    for name in options.measurements or MEASUREMENTS:
        function, seconds, trials = MEASUREMENTS[name]
        print(f"Measuring {function.__doc__}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="slime-bench-", dir="/dev/shm") as scratch:
            function(Lab(options.build, Cache(options.cache), Path(scratch)),
                     Request(options.seconds or seconds, options.trials or trials, options.only,
                             options.plot or options.build / "coverage.svg", options.old_releases,
                             options.other_build, options.mset))


main()
