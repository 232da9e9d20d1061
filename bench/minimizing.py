"""showmap and cmin on a large corpus, against AFL++'s own tools."""
import random
import time

from bench import samples
from bench.lab import Lab
from bench.tables import Request, medians, show, spread

COUNT = 10000


def minimizing(lab: Lab, request: Request) -> None:
    """showmap and cmin on 10,000 inputs, against afl-showmap and afl-cmin"""
    def seconds(*words: object) -> float:
        start = time.monotonic()
        lab.call(*words)
        return time.monotonic() - start

    rows: list[list[str | float]] = []
    for _, program in request.programs("jhead"):
        corpus, rng = lab.folder(), random.Random(1)
        for index in range(COUNT):
            data = bytearray(samples.content(program.seed))
            for _ in range(3):
                data[rng.randrange(len(data))] = rng.randrange(256)
            (corpus / str(index)).write_bytes(data)
        for tool in ("showmap", "cmin"):
            contenders: list[tuple[list[object], str]] = [([lab.slime_pt, tool], "plain"),
                                                          ([f"afl-{tool}"], "fork")]
            pairs = [[seconds(*words, "-i", corpus, "-o", "out", "-t", 1000, "--",
                              lab.cache.binary(program, build), "@@")
                      for words, build in contenders] for _ in range(request.trials)]
            rows.append([program.name, tool, *medians(pairs),
                         spread(theirs / ours for ours, theirs in pairs)])
    show(f"Seconds for {COUNT:,} damaged copies of the seed; trials: {request.trials}.",
         ["Program", "Command", "slime-pt", "AFL++", "Ratio"], rows)
