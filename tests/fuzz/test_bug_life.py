"""A stored bug is run again when its target has changed, and is never called fixed wrongly."""
import json
import os
import shutil
import time

import pytest

from tests.support.campaigns import fuzz_until, saved, write_seeds
from tests.support.commands import ROOT, run
from tests.support.reports import report_on


@pytest.mark.every(2)
@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["symbols", "stripped"])
def test_one_bug_from_its_finding_to_its_fix_and_its_return(patient, slime, flags):
    patient.compile(*flags)
    patient.find("N")
    directory, found = patient.only()
    assert (found["state"], found["kind"], found["steady"]) == ("open", "segv-write", True)

    patient.compile(*flags, padding=999)
    patient.resume("-i", "seeds", check=2)
    _, moved = patient.only()
    assert (moved["id"], moved["state"], moved["found"]) == (found["id"], "open", found["found"])
    assert len(saved(patient.home / "out/default", "crashes")) == 1
    assert moved["stack"][2]["offset"] != found["stack"][2]["offset"]
    assert found["id"] in slime("run", directory, check=2).stdout

    patient.compile(*flags, mended="N")
    assert slime("run", "out").stdout.startswith("pass ")
    assert patient.only()[1]["state"] == "open"
    os.utime(patient.home / "patient", (time.time() + 5,) * 2)
    assert "has been rebuilt" in slime("status", "out").stdout
    assert "is fixed" in patient.resume(check=0).stderr
    status = patient.status()
    assert (status["unique_bugs"], status["bugs"]) == (0, [])
    assert [bug["id"] for bug in status["fixed_bugs"]] == [found["id"]]
    assert "State:        fixed" in (directory / "report.txt").read_text()
    assert "Fixed: segv-write" in slime("status", "out").stdout

    patient.compile(*flags, padding=77)
    assert slime("run", "out", check=2).stdout.startswith("fail ")
    assert "has come back" in patient.resume(check=2).stderr
    _, back = patient.only()
    assert (back["id"], back["state"], "fixed" in back) == (found["id"], "open", False)


def test_a_fix_for_the_minimized_input_alone_is_none(patient):
    patient.find("N!")
    directory, found = patient.only()
    assert b"!" not in (directory / "input").read_bytes()
    patient.compile(mended="N-", padding=99)
    patient.resume(check=2)
    assert patient.only()[1]["state"] == "open" and b"N!" in (directory / "input").read_bytes()


@pytest.mark.wide
def test_a_stack_smash_is_one_bug_wherever_it_returns_to(slime, build):
    def resume(mended, check):
        program = build("tests/fuzz/fixable/smashed.c", "-O1", f'-DMENDED="{mended}"')
        (slime.directory / "smashed").unlink(missing_ok=True)
        shutil.copy(program, slime.directory / "smashed")
        slime("-i", "seeds", "-E", 1, "--no-solver", "--fail-on-bug", "--", "./smashed",
              check=check)
        status = json.loads(slime("status", "--json").stdout)
        [bug] = status["bugs"] + status["fixed_bugs"]
        assert bug["kind"] == "stack-smash" and bug["place"].startswith("victim ")
        return bug["id"]

    write_seeds(slime.directory / "seeds", b"calm", b"Ukey", b"Wkey", b"Akey")
    assert len({resume("", 2), resume("U", 2), resume("UW", 2), resume("UWA", 0)}) == 1


@pytest.mark.parametrize("flags", [[], ["-static-libgcc", "-static-libstdc++", "-s"]])
def test_a_fault_where_an_exception_lands_is_no_stack_smash(slime, build, flags):
    program = build("tests/fuzz/fixable/unwinds.cc", "-O2", *flags, compiler="clang++")
    assert report_on(slime, "x", program)["kind"] == "segv-write"


@pytest.mark.parametrize("mended, words, kinds", [
    ("N/", "now shows sigfpe", ["segv-write", "sigfpe"]),
    pytest.param("N~", "timed out", ["segv-write"], marks=pytest.mark.wide)])
def test_an_input_that_fails_otherwise_leaves_its_bug_open(patient, mended, words, kinds):
    patient.find("N")
    patient.compile(mended=mended)
    patient.resume(check=2)
    bugs = sorted(patient.status()["bugs"], key=lambda bug: bug["kind"])
    assert [bug["kind"] for bug in bugs] == kinds and words in bugs[0]["now"]


@pytest.mark.wide
def test_a_bug_is_run_with_the_arguments_that_found_it(patient):
    (patient.home / "settings").touch()
    patient.find("A", arguments=["--strict", "--needs=settings"])
    patient.compile(padding=99)
    patient.resume(check=2)
    assert "--strict" in patient.only()[1]["command"]

    (patient.home / "settings").unlink()
    assert "fails on a seed" in patient.resume(check=2).stderr
    (patient.home / "settings").touch()
    patient.compile(mended="A")
    patient.resume(check=0)


@pytest.mark.wide
def test_a_bug_is_run_with_the_heap_check_that_found_it(patient, slime):
    patient.compile(mended="NACSTRWDM")
    write_seeds(patient.home / "seeds", b"Hkey")
    fuzz_until(slime, patient.reports, "-i", "seeds", "-o", "out", "--", "./patient", "@@")
    patient.compile(padding=99)
    patient.resume("--no-heap-check", check=2)
    patient.compile("-static", "-s")
    assert "linked statically" in patient.resume(check=2).stderr
    patient.compile(mended="H")
    patient.resume("--no-heap-check", check=0)


@pytest.mark.wide
def test_a_build_without_the_sanitizer_fixes_nothing(patient):
    patient.compile("-fsanitize=address")
    patient.find("H")
    patient.compile("-static", "-s")
    assert "AddressSanitizer found it" in patient.resume(check=2).stderr


@pytest.mark.wide
def test_a_bug_that_shows_by_chance_stays_open(patient, slime):
    patient.find(*(f"C{number}" for number in range(99)))
    assert not patient.only()[1]["steady"]
    for padding in (5, 99):
        patient.compile(padding=padding)
        patient.resume(check=2)
        slime("run", "out", check=2)
    assert len(patient.reports()) == 1


def test_a_bug_is_run_under_its_chance_value(patient, slime):
    patient.find("Y", flags=["--chance", "5000000000000001"])
    patient.compile(padding=99)
    patient.resume(check=2)
    assert patient.only()[1]["replayed"] and "now" not in patient.only()[1]
    slime("run", "out", check=2)


@pytest.mark.wide
def test_a_change_behind_a_wrapper_counts(patient, slime):
    write_seeds(patient.home / "seeds", b"calm", b"Nkey")
    words = ["-i", "seeds", "-E", 1, "--no-solver", "--fail-on-bug", "--", "sh", "-c",
             "./patient @@"]
    slime(*words, check=2)
    patient.compile(mended="N")
    slime(*words)


def test_a_target_that_does_not_start_fixes_nothing(patient, slime):
    patient.find("N")
    for script in ["exit 0", 'cat "$1"; ./gone']:
        (patient.home / "patient").write_text(f"#!/bin/sh\n{script}\n")
        assert slime("run", "out", check=1).stdout.startswith("error ")
        assert patient.resume(check=None).returncode != 0
        assert patient.only()[1]["state"] == "open"


@pytest.mark.wide
def test_a_target_that_now_waits_fixes_nothing(patient, slime):
    patient.find("N")
    patient.compile(mended=".")
    assert slime("run", "-t", 300, "out", check=None).returncode != 0
    assert patient.resume(check=None).returncode != 0
    assert patient.only()[1]["state"] == "open"


def test_another_program_fixes_nothing(patient, slime):
    patient.find("N")
    done = slime("-o", "out", "-i", "-", "-E", 1, "--fail-on-bug", "--", "cat", "@@", check=2)
    assert "found in another program" in done.stderr


def test_the_bugs_of_an_instance_that_is_not_resumed_close_too(patient):
    patient.find("N", flags=["-S", "other"])
    patient.compile(mended="N")
    patient.resume("-i", "seeds", check=0)
    assert patient.only()[1]["state"] == "fixed"


def test_seeds_that_all_crash_fail_on_their_bug(patient, slime):
    write_seeds(patient.home / "seeds", b"Nkey")
    for _ in range(2):
        assert "crashes on every seed" in patient.resume("-i", "seeds", check=2).stderr
    slime("-i", "seeds", "-o", "out", "--", "./patient", "@@", check=1)
    slime("--fail-on-bug", "-o", "out", "--", "./missing", check=1)
    assert len(patient.status()["bugs"]) == 1
    patient.compile(mended="N")
    patient.resume("-i", "seeds", check=0)


def test_a_bug_of_format_1_moves_and_closes(slime, quirks, build):
    shutil.copytree(ROOT / "tests/fuzz/output-1", slime.directory / "slime-out")
    shutil.copy(quirks, slime.directory)
    [bug] = json.loads(slime("status", "--json").stdout)["bugs"]
    assert run("sh", "-c", bug["command"], cwd="/", check=2).stdout.startswith("Crash: segv-write")
    assert run("sh", "-c", bug["standalone"], cwd="/", check=None).returncode in (-11, 139)
    words = ["-E", 1, "--no-solver", "--fail-on-bug", "--", "./quirks", "crash", "@@"]
    slime(*words, check=2)
    assert [each["id"] for each in json.loads(slime("status", "--json").stdout)["bugs"]] == [
        bug["id"]]
    (slime.directory / "quirks").write_text('#!/bin/sh\nexec cat "$2"\n')
    assert "is fixed" in slime("-i", "-", *words).stderr
