"""How fast and how true the coverage is that people read."""
import subprocess
from pathlib import Path

from bench.lab import Campaign, Lab
from bench.minimizing import seconds
from bench.programs import PAPER, PARSER_SOURCES, Program, shell
from bench.stock import installed
from bench.tables import Request, show, spread
from bench.tracefiles import read_lcov

COMMANDS = ["coverage", "coverage --format drcov", "coverage --format json", "report"]
COMPILERS = ["gcc -O0", "clang -O0", "gcc -O2", "clang -O2"]


def reading(lab: Lab, request: Request) -> None:
    """coverage and report on a campaign of ffmpeg"""
    rows: list[list[str | float]] = []
    wanted = [case for case in PAPER if request.only or case[1].startswith("ffmpeg")]
    for kind, words in installed(wanted, request):
        campaign = Campaign([lab.slime_pt], lab.cache.seeds(kind), words, request.seconds)
        lab.run([campaign])
        rows += [[words[0], len(campaign.saved("queue")), int(campaign.stats()["edges_found"]),
                  f"`{command}`",
                  spread(seconds(lab, lab.slime_pt, *command.split(), campaign.folder / "out")
                         for _ in range(request.trials))] for command in COMMANDS]
    show(f"After a campaign of {request.seconds} s; trials: {request.trials}.",
         ["Program", "Inputs", "Edges", "Command", "Seconds"], rows)


def compile_in(work: Path, program: Program, command: str) -> Path:
    compiler, flags = command.split(maxsplit=1)
    path = work / command.replace(" ", "")
    shell(f"find . -name '*.o' -delete -o -name '*.lo' -delete; {program.make}", work,
          {"CC": compiler, "CFLAGS": flags, "OUT": str(path), "PARSERS": str(PARSER_SOURCES)})
    return path


def gcov_lines(work: Path, program: Program, inputs: list[Path]) -> dict[str, bool]:
    binary = compile_in(work, program, "gcc -O0 --coverage")
    for path in inputs:
        subprocess.run([binary, path], cwd=work, capture_output=True, check=False)
    shell("lcov -q -c -d . -o gcov.info", work, {})
    return read_lcov((work / "gcov.info").read_text())[0]


def lines(lab: Lab, request: Request) -> None:
    """the lines of coverage --format lcov, against gcov's"""
    rows: list[list[str | float]] = []
    for _, program in request.programs("jhead", "libyaml", "expat"):
        campaign = lab.slime(program, request.seconds)
        lab.run([campaign])
        work = lab.cache.copy_source(program, lab.folder())
        theirs = gcov_lines(work, program, campaign.saved("queue"))
        for compiler in COMPILERS:
            lab.call(lab.slime_pt, "coverage", "--format", "lcov", "-o", work / "ours.info",
                     campaign.folder / "out", "--", compile_in(work, program, f"{compiler} -g"),
                     "@@")
            ours, _ = read_lcov((work / "ours.info").read_text())
            pairs = [(ours[line], hit) for line, hit in theirs.items() if line in ours]
            rows.append([program.name, f"`{compiler}`", len(pairs),
                         *map(pairs.count, [(True, True), (True, False), (False, True)])])
    show(f"The queue of a campaign of {request.seconds} s.",
         ["Program", "Build", "Lines", "Hit in both", "Only in ours", "Only in gcov"], rows)
