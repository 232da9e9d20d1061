"""Times the Intel PT decoder against libipt's block decoder, by CPU time in one process."""
import argparse
import json
import resource
import tempfile
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from bench import pt_traces
from bench.lab import Lab
from bench.programs import Cache
from bench.tables import medians, show, spread

RECORDED = ["mruby", "Unzip", "foo", "qemu"]
COMMAND_BYTES = 100_000_000
CAMPAIGNS = [("jpg", "jhead @@"), ("c", "cflow @@"), ("elf", "readelf -a @@")]


def figures(output: str) -> Any:
    return json.loads(next(line for line in output.splitlines() if line.startswith("{")))


def edges(output: str) -> list[str]:
    return [line for line in output.splitlines() if line.startswith("0x")]


def warm(lab: Lab, root: Path) -> None:
    rows: list[list[str | float]] = []
    gains = []
    for name in RECORDED:
        trace = pt_traces.libxdc_trace(root, name, lab.folder())
        words = ["decode", trace.path, *trace.options()]
        output = lab.call(lab.build / "bench/pt_warm", *words)
        assert edges(output) == edges(lab.call(lab.slime_pt, *words, "--libipt")) != []
        timed = figures(output)
        each = [theirs / ours for ours, theirs in timed["rounds"]]
        gains.append(median(each))
        rows.append([name, *(timed["bytes"] * 1e3 / ns for ns in medians(timed["rounds"])),
                     spread(each)])
    show("Recorded hardware traces, warm: MB of trace a second; five rounds of 0.2 s.",
         ["Trace", "slime-pt", "libipt", "Ratio"],
         [*rows, ["Geometric mean", "", "", geometric_mean(gains)]])


def cpu_seconds(lab: Lab, *words: object) -> float:
    """Of a whole command, in the kernel too."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    lab.call(*words)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def command(lab: Lab, root: Path) -> None:
    rows: list[list[str | float]] = []
    gains = []
    for name in RECORDED:
        trace = pt_traces.libxdc_trace(root, name, lab.folder())
        copies = -(-COMMAND_BYTES // trace.path.stat().st_size)
        path = lab.folder() / "trace"
        path.write_bytes(trace.path.read_bytes() * copies)
        words = ["decode", path, *trace.options()]
        theirs = cpu_seconds(lab, lab.build / "bench/pt_peer", *words)
        ours = [cpu_seconds(lab, lab.slime_pt, *words) for _ in range(5)]
        path.unlink()
        gains.append(theirs / median(ours))
        rows.append([name, copies, 1e3 * median(ours), 1e3 * theirs,
                     spread(theirs / each for each in ours)])
    show("`slime-pt decode` as a whole command, on a recorded trace repeated to 100 MB: "
         "milliseconds of CPU time; five runs, and one with libipt.",
         ["Trace", "Copies", "slime-pt", "libipt", "Ratio"],
         [*rows, ["Geometric mean", "", "", "", geometric_mean(gains)]])


def campaigns(lab: Lab, executions: int) -> None:
    rows: list[list[str | float]] = []
    gains = []
    for kind, line in CAMPAIGNS:
        timed = figures(lab.call(lab.build / "bench/pt_campaign", "--tracer", "pt-emulated",
                                 "-t", 100, "-E", executions, "-i", lab.cache.seeds(kind), "--",
                                 *line.split()))
        assert not timed["libipt_errors"]
        each = [theirs / ours for ours, theirs in timed["rounds"]]
        ours, theirs = medians(timed["rounds"])
        gains.append(median(each))
        rows.append([f"`{line}`", timed["inputs"], *(ns / 1e3 / timed["inputs"] for ns in
                                                     (ours, theirs)), spread(each),
                     100 * timed["misses"] / timed["packets"],
                     timed["native_ns"] / 1e3 / timed["inputs"],
                     *(100 * ours / timed[key] for key in ("native_ns", "target_ns"))])
    show("Emulated traces of a campaign's mutated inputs, in order, from an empty memo: "
         "microseconds for each; three rounds.",
         ["Command", "Inputs", "slime-pt", "libipt", "Ratio", "Misses, % of packets",
          "Native run", "% of it", "% of its time in the target"],
         [*rows, ["Geometric mean", "", "", "", geometric_mean(gains)]])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.decoding", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="where slime-pt is")
    parser.add_argument("--traces", type=Path, metavar="DIR", help="see docs/intel-pt.md")
    parser.add_argument("--executions", type=int, default=20000, help="of each campaign")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="slime-bench-", dir="/dev/shm") as scratch:
        lab = Lab(options.build, Cache(Path(scratch)), Path(scratch))
        if options.traces:
            warm(lab, options.traces.resolve())
            command(lab, options.traces.resolve())
        else:
            print("The recorded traces are left out: PT_TRACES does not name their folder.\n")
        campaigns(lab, options.executions)


main()
