"""slime-pt beside libFuzzer, on the very same binaries."""
import re
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from bench.lab import Campaign, Lab
from bench.tables import Request, show, spread

BUILDS = {"libfuzzer": "none", "libfuzzer-asan": "ASan"}


@dataclass(frozen=True)
class Trial:
    binary: Path
    seeds: Path
    seconds: int
    is_ours: bool


@dataclass(frozen=True)
class Result:
    rate: float
    corpus: list[Path]


def run_slime(lab: Lab, trial: Trial, cpu: int) -> Result:
    campaign = Campaign([lab.slime_pt], trial.seeds, [trial.binary], trial.seconds)
    lab.run_one(campaign, cpu)
    seconds = time.time() - campaign.started
    return Result(int(campaign.stats()["execs_done"]) / seconds, campaign.saved("queue"))


def run_libfuzzer(lab: Lab, trial: Trial, cpu: int) -> Result:
    """It stops once it has run for more whole seconds than it is told to."""
    folder = lab.folder()
    corpus = Path(shutil.copytree(trial.seeds, folder / "corpus"))
    started = time.monotonic()
    with open(folder / "log", "w") as log:
        status = lab.start([trial.binary, f"-max_total_time={max(trial.seconds - 1, 1)}",
                            "-print_final_stats=1", corpus],
                           folder, [cpu], log.fileno()).wait()
    seconds = time.monotonic() - started
    output = (folder / "log").read_text(errors="replace")
    if status:
        raise SystemExit(f"{output[-2000:]}\nlibFuzzer did not last on {trial.binary}")
    executed = int(re.findall(r"stat::number_of_executed_units: (\d+)", output)[0])
    return Result(executed / seconds, sorted(corpus.iterdir()))


def covered(lab: Lab, binary: Path, corpus: Iterable[Path]) -> int:
    """libFuzzer's own count of the edges that the files take."""
    folder = lab.folder()
    for index, path in enumerate(corpus):
        shutil.copy(path, folder / str(index))
    output = lab.call(binary, "-runs=0", "-detect_leaks=0", folder)
    return int(re.findall(r"INITED cov: (\d+)", output)[0])


def harnesses(lab: Lab, request: Request) -> None:
    """executions and coverage against libFuzzer, on its own binaries"""
    def run(trial: Trial, cpu: int) -> Result:
        return (run_slime if trial.is_ours else run_libfuzzer)(lab, trial, cpu)

    cases = [(program, build, lab.cache.binary(program, build))
             for _, program in request.programs("Parsers", "Untuned") for build in BUILDS]
    rows: list[list[str | float]] = []
    ratios = []
    for program, build, binary in cases:
        rates: dict[bool, list[float]] = {True: [], False: []}
        edges: dict[bool, list[float]] = {True: [], False: []}
        for turn in range(request.trials):  # the sides take turns on the CPUs
            pair = [Trial(binary, lab.cache.seeds(program.seed), request.seconds, side == turn % 2)
                    for side in range(2)]
            for trial, result in zip(pair, lab.on_each_cpu(run, pair)):
                rates[trial.is_ours].append(result.rate)
                edges[trial.is_ours].append(covered(lab, binary, result.corpus))
        ratios.append(median(rates[True]) / median(rates[False]))
        rows.append([program.name, BUILDS[build], spread(rates[True]), spread(rates[False]),
                     ratios[-1], spread(edges[True]), spread(edges[False])])
    show(f"{request.trials} trials of {request.seconds} s.",
         ["Harness", "Sanitizer", "slime-pt/s", "libFuzzer/s", "Ratio", "slime-pt edges",
          "libFuzzer edges"], [*rows, ["Geometric mean", "", "", "", geometric_mean(ratios)]])
