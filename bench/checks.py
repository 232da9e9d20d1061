"""What the memory checks cost, and how much of a campaign they watch."""
import json
from statistics import geometric_mean, median

from bench.lab import Campaign, Lab
from bench.speed import ACTIVITIES, time_shares
from bench.tables import Request, show

ROUNDS = 8
INPUT_LIMIT = 256


def run_microseconds(lab: Lab, campaign: Campaign, mode: str) -> float:
    """The mean for the campaign's queue, run in batches with the resets, in the best round."""
    queue = campaign.saved("queue")
    inputs = queue[::len(queue) // INPUT_LIMIT + 1]
    output = lab.call("env", "BATCH=1", lab.build / "bench/replay", mode, "auto", ROUNDS, 10000,
                      *inputs, "--", *campaign.target)
    rounds: list[int] = [json.loads(line)["wall_ns"] for line in output.splitlines()]
    return min(rounds) / len(inputs) / 1000


def checks(lab: Lab, request: Request) -> None:
    """the cost of a run under the memory checks, and their share of a campaign"""
    rows: list[list[str | float]] = []
    ratios = []
    for title, program in request.programs("Tools", "Parsers", "Untuned"):
        trials = [lab.slime(program, request.seconds) for _ in range(request.trials)]
        lab.run(trials)
        plain, checked = (median(run_microseconds(lab, each, mode) for each in trials)
                          for mode in ("soft", "checks"))
        ratios.append(checked / plain)
        rows.append([program.name, title, plain, checked, ratios[-1],
                     median(float(each.stats()["heap_check_share"].rstrip("%")) for each in trials),
                     median(time_shares(each)[ACTIVITIES.index("heap_check")] for each in trials),
                     max(int(each.stats()["cleared_inputs"]) for each in trials)])
    show(f"Runs of each campaign's queue, and the campaign; {request.seconds} s, "
         f"trials: {request.trials}.",
         ["Program", "Set", "Ordinary run, µs", "Checked run, µs", "Ratio", "Executions checked, %",
          "Time in all memory checks, %", "Suspects cleared"],
         [*rows, ["Geometric mean", "", "", "", geometric_mean(ratios)]])
