"""What the memory checks see, and how many reports one bug gets. The programs are built elsewhere
and given by path."""
import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

from bench.bugs import asan_bug, asan_output
from bench.lab import Campaign, Lab
from bench.tables import Request, show

MSET_LAYOUT = "the binaries that `mset --compile` makes with its Memcheck configuration"
MSET_CASE = re.compile(r"(.*?)(_validation)?_\d+")
MSET_TYPES = ["linear_ooba", "non_linear_ooba", "type_confusion_ooba", "use_after_star",
              "double_free", "misuse_of_free"]
UNNOTICED = 42  # the exit status of a case that has done its harm
CANARY = re.compile(r"^triggered: (\w+)", re.M)


def report_on(lab: Lab, path: object, *command: object) -> dict[str, Any]:
    words = [lab.slime_pt, "run", "--json", path, "--", *command]
    done = subprocess.run(list(map(str, words)), cwd=lab.folder(), env=lab.environment,
                          capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(f"{done.stderr}\nThis failed: {words}")
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def is_unnoticed(lab: Lab, case: Path) -> bool:
    report = report_on(lab, "/dev/null", case)
    return report["outcome"] == "timeout" or report.get("status") == UNNOTICED


def mset_verdict(lab: Lab, cases: list[Path]) -> str:
    """By MSET's rule: no variant may go unnoticed, and its correct twins all have to."""
    twins = [case for case in cases if "_validation_" in case.name]
    if not all(is_unnoticed(lab, twin) for twin in twins):
        return "false alarm"
    missed = any(is_unnoticed(lab, case) for case in cases if case not in twins)
    return "missed" if missed else "seen"


def mset(lab: Lab, request: Request) -> None:
    """the kinds of memory error in --mset that `slime-pt run` reports"""
    if not request.mset:
        print("MSET is left out: --mset is not given.\n")
        return
    kinds = defaultdict(list)
    for path in sorted(request.mset.resolve().iterdir()):
        if name := MSET_CASE.fullmatch(path.name):
            kinds[name[1]].append(path)
    verdicts = dict(zip(kinds, lab.on_each_cpu(lambda cases, _: mset_verdict(lab, cases),
                                               kinds.values())))

    def row(title: str, start: str) -> list[str | float]:
        own = [verdict for name, verdict in verdicts.items() if name.startswith(start)]
        return [title, len(own), own.count("seen"), own.count("false alarm")]

    show("MSET, through `slime-pt run`.", ["Type", "Kinds", "Seen", "False alarms"],
         [*(row(start, start) for start in MSET_TYPES), row("All", "")])
    print("Not seen:", *(name for name, verdict in verdicts.items() if verdict != "seen"),
          sep="\n  ", end="\n\n")


def true_bug(lab: Lab, asan: Path, path: Path) -> object:
    """The first of Magma's canaries that the input sets off, or else what ASan says of it."""
    output = asan_output(lab, asan, path)
    canary = CANARY.search(output)
    return canary[1] if canary else asan_bug(output)


def inputs_by_report(lab: Lab, folder: Path, campaign: Campaign) -> dict[str, list[Path]]:
    """Each saved crash counts for the bug of its first error."""
    inputs, owners = {}, {}
    for path in campaign.folder.glob("out/default/bugs/*/report.json"):
        bug = json.loads(path.read_text())
        inputs[bug["id"]] = [path.with_name("input")]
        owners.update(dict.fromkeys([bug["signature"], *bug.get("aliases", [])], bug["id"]))
    crashes = campaign.saved("crashes")
    reports = lab.on_each_cpu(lambda path, _: report_on(lab, path, folder / "plain", "@@"), crashes)
    for path, report in zip(crashes, reports):
        if owner := owners.get(report.get("id"), owners.get(report.get("alias"))):
            inputs[owner].append(path)
    return inputs


def reports(lab: Lab, request: Request) -> None:
    """reports for each true bug in --old-releases, from its seeds/ and any crashes/ beside them"""
    if not request.old_releases:
        print("Reports for each bug are left out: --old-releases is not given.\n")
        return
    campaigns = {}
    for folder in sorted(request.old_releases.resolve().iterdir()):
        if request.wants(folder.name):
            known = [word for more in folder.glob("crashes") for word in ("-i", more)]
            campaigns[folder] = Campaign([lab.slime_pt, *known], folder / "seeds",
                                         [folder / "plain", "@@"], request.seconds)
    lab.run(campaigns.values())

    rows: list[list[str | float]] = []
    for folder, campaign in campaigns.items():
        causes = [set(lab.on_each_cpu(lambda path, _: true_bug(lab, folder / "asan", path), paths))
                  - {None} for paths in inputs_by_report(lab, folder, campaign).values()]
        bugs = len(set().union(*causes))
        rows.append([folder.name, len(causes), bugs, len(causes) / bugs if bugs else "",
                     sum(len(each) > 1 for each in causes), causes.count(set())])
    show(f"Campaigns of {request.seconds} s. A true bug is the first canary that an input sets "
         "off, or else ASan's kind of report and its top functions.",
         ["Program", "Reports", "True bugs", "Ratio", "Reports with two bugs", "With none"], rows)
