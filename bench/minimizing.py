"""Commands on large corpora."""
import random
import shutil
import time
from pathlib import Path
from statistics import median

from bench import samples
from bench.lab import Lab
from bench.tables import Request, medians, show, spread

COUNT = 10000


def damaged_copies(folder: Path, kind: str, count: int) -> Path:
    """Named so that the folder can serve as a queue."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, original = random.Random(1), samples.content(kind)
    for index in range(count):
        data = bytearray(original)
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.randrange(256)
        (folder / f"id:{index:06},op:havoc").write_bytes(data)
    return folder


def seconds(lab: Lab, *words: object) -> float:
    start = time.monotonic()
    lab.call(*words)
    return time.monotonic() - start


def minimizing(lab: Lab, request: Request) -> None:
    """showmap and cmin on 10,000 inputs, against afl-showmap and afl-cmin"""
    rows: list[list[str | float]] = []
    for _, program in request.programs("jhead"):
        corpus = damaged_copies(lab.folder(), program.seed, COUNT)
        for tool in ("showmap", "cmin"):
            contenders: list[tuple[list[object], str]] = [([lab.slime_pt, tool], "plain"),
                                                          ([f"afl-{tool}"], "fork")]
            pairs = [[seconds(lab, *words, "-i", corpus, "-o", "out", "-t", 1000, "--",
                              lab.cache.binary(program, build), "@@")
                      for words, build in contenders] for _ in range(request.trials)]
            rows.append([program.name, tool, *medians(pairs),
                         spread(theirs / ours for ours, theirs in pairs)])
    show(f"Seconds for {COUNT:,} damaged copies of the seed; trials: {request.trials}.",
         ["Program", "Command", "slime-pt", "AFL++", "Ratio"], rows)


def scale(lab: Lab, request: Request) -> None:
    """resuming, cmin and report with 10,000 and 100,000 inputs"""
    rows: list[list[str | float]] = []
    for _, program in request.programs("jhead"):
        target = ["--", lab.cache.binary(program, "plain"), "@@"]
        times: dict[str, list[float]] = {}
        for count in (COUNT, 10 * COUNT):
            out = lab.folder()
            queue = damaged_copies(out / "default/queue", program.seed, count)
            commands: dict[str, list[object]] = {
                "resume": ["-o", out, "-E", 1, *target], "report": ["report", out],
                "cmin": ["cmin", "-i", queue, "-o", "kept", *target]}
            for name, words in commands.items():
                times.setdefault(name, []).append(
                    median(seconds(lab, lab.slime_pt, *words) for _ in range(request.trials)))
            shutil.rmtree(out)
        rows += [[program.name, name, few, many, many / few] for name, (few, many) in times.items()]
    show(f"Seconds, with damaged copies of the seed; trials: {request.trials}.",
         ["Program", "Command", f"{COUNT:,} inputs", f"{10 * COUNT:,} inputs", "Ratio"], rows)
