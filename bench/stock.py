"""Measurements on programs as Debian installs them."""
import json
import shutil
import subprocess
import timeit
from pathlib import Path
from statistics import geometric_mean, median

from bench import samples
from bench.lab import Campaign, Lab
from bench.programs import PAPER
from bench.tables import Request, medians, show, spread

OTHERS = [("elf", "readelf -a @@"), ("jpg", "djpeg @@"), ("xml", "xmllint @@")]
SCRIPT = b"""
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local words = {}
for i = 1, 5000 do words[i] = string.format("%x", i * 7919 % 10007) end
table.sort(words)
print(fib(22), #table.concat(words):gsub("a", "bb"))
"""


def installed(lines: list[tuple[str, str]], request: Request) -> list[tuple[str, list[str]]]:
    """The seed and words of each command line that is wanted."""
    found = []
    for kind, line in lines:
        words = line.split()
        if not request.wants(words[0]):
            continue
        if shutil.which(words[0]):
            found.append((kind, words))
        else:
            print(f"{words[0]} is left out: it is not installed.\n")
    return found


def watch(lab: Lab, request: Request, lines: list[tuple[str, str]]) -> dict[str, list[Campaign]]:
    runs = {f"`{' '.join(words)}`": [
        Campaign([lab.slime_pt], lab.cache.seeds(kind), words, request.seconds, watched=True)
        for _ in range(request.trials)] for kind, words in installed(lines, request)}
    lab.run(campaign for trials in runs.values() for campaign in trials)
    return runs


def start_up(campaign: Campaign) -> float:
    """Seconds until the seed has run and been calibrated, when this file is written."""
    return (campaign.folder / "out/default/cmdline").stat().st_mtime - campaign.started


def programs(lab: Lab, request: Request) -> None:
    """start-up, speed, stability and reset mode on the SLIME paper's programs and three more"""
    show(f"Default settings, one small seed; {request.seconds} s, trials: {request.trials}.",
         ["Command", "Start-up, s", "Executions/s", "Stability", "Reset", "Edges", "Peak MiB"],
         [[line, median(map(start_up, trials)), spread(map(Campaign.rate, trials)),
           trials[0].stats()["stability"], trials[0].stats()["reset"],
           median(int(campaign.stats()["edges_found"]) for campaign in trials),
           max(mib for campaign in trials for mib, _ in campaign.usage)]
          for line, trials in watch(lab, request, PAPER + OTHERS).items()])


def memory(lab: Lab, request: Request) -> None:
    """memory and descriptors of the fuzzer and all its processes, over a long campaign"""
    lines = [case for case in PAPER + OTHERS
             if request.only or case[1].split()[0] in ("objdump", "xmllint")]
    step = max(request.seconds // 5, 1)
    starts = range(0, request.seconds - step + 1, step)

    def cell(usage: list[tuple[float, int]]) -> str:
        return " / ".join(f"{value:.0f}" for value in medians(usage))

    show("Proportional resident MiB / open descriptors, as the median over each period.",
         ["Command", *(f"To {start + step} s" for start in starts)],
         [[line, *(cell(campaign.usage[start:start + step]) for start in starts)]
          for line, trials in watch(lab, request, lines).items() for campaign in trials])


def warm_ns(lab: Lab, how: tuple[str, str], key: str, rounds: int, path: Path,
            words: list[str]) -> list[float]:
    """The runs after the first third, which warms up."""
    runs = lab.replay(*how, rounds, path, *words)
    assert {run["outcome"] for run in runs} == {"exit"}, runs[-1]
    return [run[key] for run in runs[rounds // 3:]]


def process_ms(path: Path, words: list[str]) -> float:
    """The least time that the plain program takes, from start to exit."""
    command = [str(path) if word == "@@" else word for word in words]
    return 1000 * min(timeit.repeat(lambda: subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False),
        number=1, repeat=20))


def translation(lab: Lab, request: Request) -> None:
    """translated against native run time, on inputs that take milliseconds"""
    items = b"".join(b'<item id="%d">x &amp; y<b/></item>\n' % n for n in range(4000))
    inputs = {"elf": Path("/usr/bin/true").read_bytes(), "xml": b"<list>" + items + b"</list>",
              "jpg": samples.jpeg(1024), "lua": SCRIPT}
    lines = [("elf", "objdump -d @@"), ("xml", "xmllint @@"), ("jpg", "djpeg @@"),
             ("lua", "lua5.4 @@")]
    rows: list[list[str | float]] = []
    for kind, words in installed(lines, request):
        path = lab.folder() / "input"
        path.write_bytes(inputs[kind])
        small = samples.write(kind, path.parent)
        times = [[process_ms(path, words) - process_ms(small, words),
                  *(min(warm_ns(lab, (mode, "auto"), "ns", 30, path, words)) / 1e6
                    for mode in ("native", "soft"))] for _ in range(request.trials)]
        rows.append([f"`{' '.join(words)}`", *medians(times),
                     spread(soft / min(natives) for *natives, soft in times)])
    show("Milliseconds for the fastest of 20 runs. Plain is a whole process, less its time on a "
         "tiny input. Native is reset in place, as under Intel PT. The ratio is to the "
         f"faster of the two; trials: {request.trials}.",
         ["Command", "Plain", "Native", "Translated", "Ratio"], rows)


def reset(lab: Lab, request: Request) -> None:
    """the in-place reset of native code, as under Intel PT, against forking"""
    rows: list[list[str | float]] = []
    gains = []
    for _, program in request.programs("Tools"):
        [path] = lab.cache.seeds(program.seed).iterdir()
        words = [str(lab.cache.binary(program, "plain")), "@@"]
        pairs = [[median(warm_ns(lab, ("native", mode), "wall_ns", 900, path, words)) / 1e3
                  for mode in ("fork", "auto")] for _ in range(request.trials)]
        each = [forked / in_place for forked, in_place in pairs]
        gains.append(median(each))
        rows.append([program.name, *medians(pairs), spread(each)])
    show("Microseconds for each run of the seed, with no tracer; "
         f"trials: {request.trials}.",
         ["Program", "Fork", "In place", "Ratio"],
         [*rows, ["Geometric mean", "", "", geometric_mean(gains)]])


def native(lab: Lab, request: Request) -> None:
    """the native executor, as under Intel PT but with no trace, against `soft` on whole queues"""
    campaigns = {program: lab.slime(program, request.seconds, "--tracer", "soft")
                 for _, program in request.programs("Tools")}
    lab.run(campaigns.values())
    rows: list[list[str | float]] = []
    gains = []
    for program, campaign in campaigns.items():
        trials = [json.loads(lab.call(lab.build / "bench/pace",
                                      campaign.folder / "out/default/queue", *campaign.target))
                  for _ in range(request.trials)]
        pairs = [(trial["native_ns"] / 1e3, trial["soft_ns"] / 1e3) for trial in trials]
        each = [translated / untraced for untraced, translated in pairs]
        gains.append(median(each))
        rows.append([program.name, trials[0]["inputs"], *medians(pairs), spread(each)])
    show("Microseconds for each run and its reset, in batches, over the queue of a campaign of "
         f"{request.seconds} s; the fastest of 15 passes; trials: {request.trials}.",
         ["Program", "Inputs", "Native", "`soft`", "Ratio"],
         [*rows, ["Geometric mean", "", "", "", geometric_mean(gains)]])
