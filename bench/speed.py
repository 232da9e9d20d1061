"""Executions in whole campaigns."""
import shutil
import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import geometric_mean, median

from bench.coverage import edge_counts
from bench.lab import Campaign, Lab
from bench.programs import FEW_CASES, MANY_CASES, Program, threaded
from bench.tables import Request, medians, number, show, spread

MODES = {"fork": "fork server", "persistent": "persistent"}
COLUMNS = ["slime-pt/s", "AFL++/s", "Ratio", "slime-pt edges", "AFL++ edges"]
ROUNDING = 0.005  # of the seconds in fuzzer_stats
ACTIVITIES = "fuzz calibration trim cmplog timeout crash heap_check reset_check replace".split()


def ratios(ours: Sequence[Campaign], theirs: Sequence[Campaign]) -> list[float]:
    return [one.rate() / other.rate() for one, other in zip(ours, theirs)]


def comparison(lab: Lab, program: Program, ours: Sequence[Campaign],
               theirs: Sequence[Campaign]) -> list[str | float]:
    """The cells under COLUMNS."""
    return [*(median(map(Campaign.rate, trials)) for trials in (ours, theirs)),
            spread(ratios(ours, theirs)),
            *(median(edge_counts(lab, program, trials)) for trials in (ours, theirs))]


def time_shares(campaign: Campaign) -> list[float]:
    """The percent of its time that slime-pt gave to each of ACTIVITIES."""
    stats = campaign.stats()
    times = [float(stats[f"{activity}_time"]) for activity in ACTIVITIES]
    return [round(100 * each / sum(times), 1) for each in times]


def speed(lab: Lab, request: Request) -> None:
    """executions and coverage against AFL++'s fork server and persistent mode"""
    programs = request.programs("Tools", "Parsers", "Untuned")
    runs = {(program, mode): [lab.afl(program, request.seconds, mode) if mode in MODES
                              else lab.slime(program, request.seconds)
                              for _ in range(request.trials)]
            for _, program in programs for mode in ("slime-pt", *MODES)
            if program.is_parser or mode != "persistent"}
    lab.run(campaign for trial in zip(*runs.values()) for campaign in trial)

    for mode, name in MODES.items():
        rows, by_set = [], defaultdict(list)
        for title, program in programs:
            if (program, mode) in runs:
                pair = runs[program, "slime-pt"], runs[program, mode]
                rows.append([program.name, title, *comparison(lab, program, *pair)])
                by_set[title].append(median(ratios(*pair)))
        rows += [["Geometric mean", title, "", "", geometric_mean(values)]
                 for title, values in by_set.items()]
        if not rows:
            continue
        show(f"Against AFL++ with source, {name}; {request.seconds} s, trials: {request.trials}.",
             ["Program", "Set", *COLUMNS], rows)
    show("Percent of slime-pt's time in those campaigns, by the `_time` keys of `fuzzer_stats`.",
         ["Program", *ACTIVITIES],
         [[program.name, *medians(map(time_shares, runs[program, "slime-pt"]))]
          for _, program in programs])


def versus(lab: Lab, request: Request) -> None:
    """executions and coverage against the slime-pt of --other-build"""
    if not request.other_build:
        print("Left out: versus needs --other-build DIR.\n")
        return
    other = request.other_build.resolve() / "slime-pt"
    rows: list[list[str | float]] = []
    middles = []
    for title, program in request.programs("Tools", "Parsers", "Untuned"):
        ours = [lab.slime(program, request.seconds) for _ in range(request.trials)]
        theirs = [replace(each, fuzzer=[other, *each.fuzzer[1:]]) for each in ours]
        lab.run_pairs(zip(ours, theirs))
        rows.append([program.name, title, *comparison(lab, program, ours, theirs)])
        middles.append(median(ratios(ours, theirs)))
    show(f"Against another build; {request.seconds} s, trials: {request.trials}.",
         ["Program", "Set", *(column.replace("AFL++", "other") for column in COLUMNS)],
         [*rows, ["Geometric mean", "", "", "", geometric_mean(middles)]])


def fork(lab: Lab, request: Request) -> None:
    """threaded targets and --reset fork, against AFL++'s fork server"""
    cases = [(program, ["--reset=fork"]) for _, program in request.programs("jhead", "cjson")]
    cases += [(threaded(program), []) for program, _ in cases if program.is_parser]
    runs = [[(lab.slime(program, request.seconds, *options),
              lab.afl(program, request.seconds, "fork")) for _ in range(request.trials)]
            for program, options in cases]
    lab.run(campaign for pairs in runs for pair in pairs for campaign in pair)
    show(f"A new process for each input; {request.seconds} s, trials: {request.trials}.",
         ["Case", *COLUMNS],
         [[" ".join([program.name, *options]), *comparison(lab, program, *zip(*pairs))]
          for (program, options), pairs in zip(cases, runs)])


def jobs(lab: Lab, request: Request) -> None:
    """-j 2 against -j 1, each alone on the machine"""
    rows: list[list[str | float]] = []
    for _, program in request.programs("jhead"):
        one, two = ([lab.slime(program, request.seconds, "-j", count)
                     for _ in range(request.trials)] for count in (1, 2))
        for pair in zip(one, two):
            for campaign in pair:
                lab.run_one(campaign, *lab.cpus)
        rows.append([program.name, median(map(Campaign.rate, one)), median(map(Campaign.rate, two)),
                     spread(ratios(two, one))])
    show(f"Executions a second; {request.seconds} s, trials: {request.trials}.",
         ["Program", "`-j 1`", "`-j 2`", "Ratio"], rows)


def screen(lab: Lab, request: Request) -> None:
    """the share of a campaign that the status screen takes"""
    runs = {program: [replace(lab.slime(program, request.seconds), on_terminal=True)
                      for _ in range(request.trials)]
            for _, program in request.programs("jhead", "expat")}
    lab.run(campaign for trials in runs.values() for campaign in trials)
    show("Percent of a campaign on an 80x24 terminal, by `stats_time`. The cost is far below the "
         f"noise in execution counts; {request.seconds} s, trials: {request.trials}.",
         ["Program", "The screen and the statistics files, at most"],
         [[program.name, spread(100 * (float(each.stats()["stats_time"]) + ROUNDING) / each.seconds
                                for each in trials)] for program, trials in runs.items()])


def mutant_microseconds(campaign: Campaign) -> float:
    """The time for each execution, once the seeds have run."""
    rows = (campaign.folder / "out/default/plot_data").read_text().splitlines()
    before, after = (int(row.split(",")[11]) for row in (rows[1], rows[-1]))
    return 1e6 * campaign.seconds / (after - before)


def overhead(lab: Lab, request: Request) -> None:
    """the time outside the target for each execution, with a small and a huge corpus"""
    rows: list[list[str | float]] = []
    for program, count in ((FEW_CASES, 1), (MANY_CASES, 50000)):
        seeds = lab.folder()
        for index in range(count):
            (seeds / str(index)).write_bytes(struct.pack("<I12x", index))
        trials = [lab.slime(program, request.seconds) for _ in range(request.trials)]
        for campaign in trials:
            campaign.seeds = seeds
        lab.run(trials)
        inside = median(run["ns"] for run in
                        lab.replay("soft", "auto", 2000, seeds / "0", *trials[0].target)) / 1000
        totals = list(map(mutant_microseconds, trials))
        stats = trials[0].stats()
        rows.append([number(int(stats["edges_found"])), int(stats["corpus_count"]), spread(totals),
                     inside, median(totals) - inside])
        shutil.rmtree(seeds)
    show("Microseconds for each execution of a parser that does next to nothing; "
         f"{request.seconds} s, trials: {request.trials}.",
         ["Known edges", "Seeds", "In all", "In the target", "Outside it"], rows)
