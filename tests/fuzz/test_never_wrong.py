"""Short campaigns on stock programs, in which valgrind has to agree with every silent error.
`pytest -m wide -rP` lists each finding with its verdict. CAMPAIGN_SECONDS is 3 unless set."""
import json
import os
import shlex

import pytest

from tests.support.campaigns import figure, write_seeds
from tests.support.reports import load_bugs
from tests.support.stock import EVERYDAY, OTHERS, content, each_case

pytestmark = pytest.mark.wide

# Their inputs are commands, or they are too large to get anywhere in seconds.
LEFT_OUT = {"bash", "dash", "busybox", "perl", "/usr/bin/python3", "ruby", "php", "guile", "node",
            "tclsh", "make", "cmake", "luajit", "lua5.4", "sqlite3", "m4", "dc", "gdb", "jar",
            "clang", "gcc", "gpg", "ffmpeg", "ffprobe", "json_pp"}
CASES = [(data, [line for line in lines if line.split()[0] not in LEFT_OUT])
         for data, lines in EVERYDAY + OTHERS]
COMPLAINTS = {"uninitialized-memory": "uninitialised", "memory-leak": "definitely lost"}


def valgrind_agrees(slime, stock, report, path, command):
    """It runs confined, like any target. Prints the verdict."""
    words = [stock("valgrind"), "-q", "--redzone-size=1024", "--leak-check=full",
             "--run-libc-freeres=no", "--trace-children=yes", *command]
    done = slime("run", "--show-output", "--no-heap-check", "-t", 60000, path, "--",
                 "env", *report.get("pools", []), *words, check=None)
    agrees = COMPLAINTS.get(report["kind"], "== Invalid ") in done.stderr
    print(f"finding: {report['kind']} in {report['place']}; valgrind",
          "agrees" if agrees else "does not see it")
    return agrees


def test_there_are_enough():
    names = {line.split()[0] for _, lines in CASES for line in lines}
    assert len(names) >= 50 and {"pdftotext", "rg", "gofmt"} <= names  # C++, Rust and Go


@each_case(CASES)
def test_valgrind_confirms_every_finding(slime, stock, data, line):
    name, *arguments = shlex.split(line)
    command = [stock(name), *arguments]
    write_seeds(slime.directory / "seeds", content(data))
    slime("-V", os.environ.get("CAMPAIGN_SECONDS", 3), "-i", "seeds", "--", *command)
    instance = slime.directory / "slime-out/default"
    print(f"{line}: {figure(instance, 'heap_checks'):.0f} checked runs")
    assert not [folder for folder, report in load_bugs(slime).items() if report.get("check")
                and not valgrind_agrees(slime, stock, report, folder / "input", command)]


@each_case([(data, lines[:3]) for data, lines in CASES])
def test_valgrind_confirms_every_leak(slime, stock, data, line):
    name, *arguments = shlex.split(line)
    command = [stock(name), *arguments]
    (slime.directory / "input").write_bytes(content(data))
    done = slime("run", "--json", "--leaks", "--no-check", "heap,stack,global,uninitialized",
                 "-t", 60000, "input", "--", *command, check=None)
    report = json.loads(done.stdout)
    assert report["outcome"] == "exit" or valgrind_agrees(slime, stock, report, "input", command)
