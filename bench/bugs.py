"""Unique bugs in old releases, which are built elsewhere and given by path."""
import re
import subprocess
from pathlib import Path

from bench.lab import TIMEOUT_MS, Campaign, Lab
from bench.tables import Request, show, spread

LAYOUT = ("a folder for each program, holding seeds/ and four builds that take a file name: plain "
          "(stripped), fork (afl-clang-fast), cmplog, and asan (with -g)")
ASAN_OPTIONS = "detect_leaks=0:allocator_may_return_null=1:handle_abort=1:handle_sigill=1"
FRAME = re.compile(r"^ +#\d+ \S+ in (\S+) \S+\.[ch]:\d+", re.M)
TOP_FRAMES = 3


def asan_output(lab: Lab, asan: Path, path: Path) -> str:
    try:
        return subprocess.run([asan, path], cwd=lab.folder(), env={
            **lab.environment, "ASAN_OPTIONS": ASAN_OPTIONS}, stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE, text=True, errors="replace", timeout=10, check=False).stderr
    except subprocess.TimeoutExpired:
        return ""


def asan_bug(output: str) -> tuple[str, ...] | None:
    """The kind of AddressSanitizer's report, and the top functions of the program's own code. For
    runaway recursion, where the stack happens to end says nothing."""
    report = re.search(r"ERROR: AddressSanitizer: (\S+)(.*?)\n\n", output, re.S)
    if not report:
        return None
    functions = [name for name in FRAME.findall(report[2]) if not name.startswith("__")]
    return (report[1], *([] if report[1] == "stack-overflow" else functions[:TOP_FRAMES]))


def bugs(lab: Lab, request: Request) -> None:
    """unique bugs in --old-releases, against AFL++ with CmpLog, by replay under ASan"""
    if not request.old_releases:
        print("Unique bugs are left out: --old-releases is not given.\n")
        return
    folders = [folder for folder in sorted(request.old_releases.resolve().iterdir())
               if request.wants(folder.name)]
    runs = {(folder, name): [Campaign([*fuzzer, "-t", TIMEOUT_MS], folder / "seeds",
                                      [folder / build, "@@"], request.seconds)
                             for _ in range(request.trials)]
            for folder in folders for name, fuzzer, build in (
                ("slime-pt", [lab.slime_pt], "plain"),
                ("AFL++", [Path("afl-fuzz"), Path("-c"), folder / "cmplog"], "fork"))}
    lab.run(campaign for trial in zip(*runs.values()) for campaign in trial)

    rows: list[list[str | float]] = []
    for (folder, name), trials in runs.items():
        found = [set(filter(None, lab.on_each_cpu(
            lambda path, _: asan_bug(asan_output(lab, folder / "asan", path)),
            campaign.saved("crashes")))) for campaign in trials]
        rows.append([folder.name, name, spread(len(each.saved("crashes")) for each in trials),
                     spread(map(len, found)),
                     spread(len({each[1:2] for each in kinds}) for kinds in found)])
    show(f"Saved crashes, replayed on one ASan build; {request.seconds} s, "
         f"trials: {request.trials}. A bug is a kind of report and its top {TOP_FRAMES} functions.",
         ["Program", "Fuzzer", "Crash files", "Unique bugs", "Faulting functions"], rows)
