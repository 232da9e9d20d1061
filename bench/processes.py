"""Targets with threads and children, and targets that never exit."""
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from bench.lab import Campaign, Lab
from bench.programs import GO_PARSER, PAPER, cjson_with
from bench.speed import ratios
from bench.tables import Request, number, show, spread

Pair = tuple[Campaign, Campaign]

AGAINST_AFL = ["pool", "fork", "exec-helper", "exec-parser"]
REAL_CASES = {
    "gcc": ("c", "gcc -c -x c @@ -o out.o"),
    "tar": ("tgz", "tar -tzf @@"),
    "man": ("txt", "man -l @@"),
    "tail": ("txt", "tail -f @@"),
    "ffplay": ("png", "env SDL_VIDEODRIVER=dummy SDL_AUDIODRIVER=dummy ffplay @@"),
}
AGAINST_OTHER = ["go", "ffmpeg", "ffmpeg-threads"]
# On the one CPU of a campaign, ffmpeg starts no threads unless it is told to.
FFMPEG_THREADS = "-threads 4 -filter_threads 4 -c:v"
ROWS = ["idle", *AGAINST_AFL, *AGAINST_OTHER, *REAL_CASES]
MODULES_SHOWN = 4


def chosen(request: Request, names: Sequence[str]) -> list[str]:
    return [name for name in names if request.wants(name)]


def is_installed(name: str) -> bool:
    found = shutil.which(name) is not None
    if not found:
        print(f"{name} is left out: it is not installed.\n")
    return found


def stability(trials: Sequence[Campaign]) -> str:
    """The lowest."""
    return min((each.stats()["stability"] for each in trials), key=lambda text: float(text[:-1]))


def compare(lab: Lab, request: Request, caption: str, sides: tuple[str, str],
            names: Sequence[str], make_pair: Callable[[str], Pair]) -> None:
    rows: list[list[str | float]] = []
    for name in names:
        pairs = [make_pair(name) for _ in range(request.trials)]
        lab.run_pairs(pairs)
        ours, theirs = zip(*pairs)
        rows.append([name, median(map(Campaign.rate, ours)), median(map(Campaign.rate, theirs)),
                     spread(ratios(ours, theirs)), stability(ours), stability(theirs),
                     ours[0].stats()["reset"]])
    if rows:
        show(f"{caption}; {request.seconds} s, trials: {request.trials}.",
             ["Case", *(f"{side}/s" for side in sides), "Ratio",
              *(f"{side}: stability" for side in sides), "Reset"], rows)


def against_itself(lab: Lab, request: Request) -> None:
    def make_pair(name: str) -> Pair:
        return (lab.slime(cjson_with(name), request.seconds),
                lab.slime(cjson_with("alone"), request.seconds))

    compare(lab, request, "cJSON beside four idle threads", ("With them", "Without"),
            chosen(request, ["idle"]), make_pair)


def against_afl(lab: Lab, request: Request) -> None:
    def make_pair(name: str) -> Pair:
        program = cjson_with(name)
        return lab.slime(program, request.seconds), lab.afl(program, request.seconds, "fork")

    compare(lab, request, "cJSON with a pool or a child, against AFL++'s fork server",
            ("slime-pt", "AFL++"), chosen(request, AGAINST_AFL), make_pair)


def against_other_build(lab: Lab, request: Request) -> None:
    names = chosen(request, AGAINST_OTHER)
    if not request.other_build:
        if names:
            print(f"Left out without --other-build DIR: {', '.join(names)}.\n")
        return
    other = request.other_build.resolve() / "slime-pt"

    def make_pair(name: str) -> Pair:
        if name == "go":
            kind, words = GO_PARSER.seed, [str(lab.cache.binary(GO_PARSER, "plain")), "@@"]
        else:
            [(kind, line)] = [(kind, line) for kind, line in PAPER if "ffmpeg" in line]
            words = (line if name == "ffmpeg" else line.replace("-c:v", FFMPEG_THREADS)).split()
        ours = Campaign([lab.slime_pt], lab.cache.seeds(kind), words, request.seconds)
        return ours, replace(ours, fuzzer=[other])

    compare(lab, request, "Against another build, with default settings", ("slime-pt", "Other"),
            [name for name in names if is_installed(name.partition("-")[0])], make_pair)


def edges_by_module(campaign: Campaign) -> Counter[str]:
    """By the module of each edge's branch."""
    names: list[str] = []
    counts: Counter[str] = Counter()
    for line in (campaign.folder / "out/default/edges").read_text().splitlines():
        word, _, rest = line.partition(" ")
        if word == "module":
            names.append(Path(rest).name)
        else:
            counts[names[int(word)]] += 1
    return counts


def describe_modules(trials: Sequence[Campaign]) -> str:
    counts = list(map(edges_by_module, trials))
    middles = Counter({name: round(median(each[name] for each in counts))
                       for trial in counts for name in trial})
    ranked = middles.most_common()
    parts = [f"{name} {number(edges)}" for name, edges in ranked[:MODULES_SHOWN]]
    if rest := ranked[MODULES_SHOWN:]:
        parts.append(f"{len(rest)} more {number(sum(edges for _, edges in rest))}")
    return "; ".join(parts)


def real_cases(lab: Lab, request: Request) -> None:
    cases = [REAL_CASES[name] for name in chosen(request, list(REAL_CASES)) if is_installed(name)]
    runs = {line: [Campaign([lab.slime_pt], lab.cache.seeds(kind), line.split(), request.seconds)
                   for _ in range(request.trials)] for kind, line in cases}
    lab.run(campaign for trials in runs.values() for campaign in trials)
    if runs:
        show(f"What is covered, with default settings; {request.seconds} s, "
             f"trials: {request.trials}.",
             ["Command", "Executions/s", "Stability", "Edges by module"],
             [[f"`{line}`", spread(map(Campaign.rate, trials)), stability(trials),
               describe_modules(trials)] for line, trials in runs.items()])


def processes(lab: Lab, request: Request) -> None:
    """threads, children, what they run, and programs that never exit"""
    if request.only and not chosen(request, ROWS):
        print(f"Left out: the rows of processes are {', '.join(ROWS)}.\n")
    for table in (against_itself, against_afl, against_other_build, real_cases):
        table(lab, request)
