"""Coverage, measured by replaying each fuzzer's queue through one AFL++ build."""
import bisect
import math
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from bench.lab import Campaign, Lab
from bench.programs import Program
from bench.tables import Request, number, show, spread

HEAD_START = 5  # AFL++ runs this many times as long
ABLATIONS = ["default", "--select=random", "--select=off", "--no-replace"]


def edge_times(lab: Lab, program: Program, campaign: Campaign) -> list[float]:
    """For each edge that the queue covers, the second at which it first did, in rising order."""
    folder = lab.folder()
    lab.call("afl-showmap", "-q", "-e", "-t", 1000, "-i", campaign.folder / "out/default/queue",
             "-o", "maps", "--", lab.cache.binary(program, "fork"), "@@", folder=folder)
    first: dict[str, float] = {}
    for entry in campaign.saved("queue"):
        second = int(re.findall(r"time:(\d+)", entry.name)[0]) / 1000
        for edge in (folder / "maps" / entry.name).read_text().split():
            first.setdefault(edge, second)
    return sorted(first.values())


def edge_counts(lab: Lab, program: Program, trials: Sequence[Campaign]) -> list[int]:
    return [len(edge_times(lab, program, campaign)) for campaign in trials]


def plot(path: Path, curves: dict[str, list[list[float]]], lengths: list[int]) -> None:
    """One panel for each program, from the edge times of slime-pt and AFL++."""
    columns = min(len(curves), 4)
    rows = math.ceil(len(curves) / columns)
    script = [f"set terminal svg size {260 * columns},{220 * rows} font 'sans,11' "
              "background 'white'", f"set multiplot layout {rows},{columns}",
              "set logscale x; set key bottom right; set xlabel 'seconds'; set ylabel 'edges'",
              f"set xrange [0.1:{max(lengths)}]; set yrange [0:*]; set border 3; set tics nomirror"]
    for name, pair in curves.items():
        script += [f"set title '{name}'", "plot '-' with steps lw 2 lc '#009e73' title 'slime-pt', "
                   "'-' with steps lw 2 lc '#d55e00' title 'AFL++'"]
        for times, length in zip(pair, lengths):
            seconds = [0.1 * (10 * length) ** (step / 60) for step in range(61)]
            script += [f"{at:.3f} {bisect.bisect(times, at)}" for at in seconds] + ["e"]
    drawn = subprocess.run(["gnuplot"], input="\n".join(script).encode(), stdout=subprocess.PIPE,
                           check=True)
    path.write_bytes(drawn.stdout)


def coverage(lab: Lab, request: Request) -> None:
    """coverage against AFL++ with CmpLog, which runs five times as long; draws the plot"""
    short, long = request.seconds, request.seconds * HEAD_START
    runs = {program: [(lab.slime(program, short), lab.afl(program, long, "cmplog"))
                      for _ in range(request.trials)]
            for _, program in request.programs("Tools", "Parsers")}
    lab.run(campaign for pairs in runs.values() for pair in pairs for campaign in pair)

    rows: list[list[str | float]] = []
    curves, delays = {}, []
    for program, pairs in runs.items():
        times = [[edge_times(lab, program, campaign) for campaign in pair] for pair in pairs]
        curves[program.name] = times[0]
        delays.append(median(ours[len(theirs) - 1] if len(ours) >= len(theirs) else math.inf
                             for ours, theirs in times))
        rows.append([program.name, spread(bisect.bisect(ours, short) for ours, _ in times),
                     spread(bisect.bisect(theirs, short) for _, theirs in times),
                     spread(len(theirs) for _, theirs in times), delays[-1]])
    rows.append(["Median", "", "", "", median(delays)])
    for row in rows:
        row[-1] = "not reached" if row[-1] == math.inf else row[-1]
    show(f"Edges of the AFL++ build, against AFL++ with CmpLog; trials: {request.trials}.",
         ["Program", f"slime-pt, {short} s", f"AFL++, {short} s", f"AFL++, {long} s",
          "Seconds for slime-pt to reach that"], rows)
    plot(request.plot, curves, [short, long])
    print(f"![Coverage over time]({request.plot.name})\n")


def ablations(lab: Lab, request: Request) -> None:
    """coverage under each of the SLIME paper's ablations"""
    runs = {(program, variant): [lab.slime(program, request.seconds, *{variant} - {"default"})
                                 for _ in range(request.trials)]
            for _, program in request.programs("cflow", "tiffsplit") for variant in ABLATIONS}
    lab.run(campaign for trial in zip(*runs.values()) for campaign in trial)
    show(f"SLIME's variants after {request.seconds} s; trials: {request.trials}.",
         ["Program", "Variant", "Edges of the AFL++ build", "Executions/s"],
         [[program.name, f"`{variant}`", spread(edge_counts(lab, program, trials)),
           number(median(map(Campaign.rate, trials)))]
          for (program, variant), trials in runs.items()])
