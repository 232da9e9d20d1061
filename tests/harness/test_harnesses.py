"""LLVMFuzzerTestOneInput is called directly, however the harness was built."""
import os
import re

import pytest

from tests.forkserver.confined.box import on
from tests.harness.harnesses import PROGRAMS, UNTIL_CRASH, bugs, fuzz, make, run_once
from tests.support.campaigns import first_bytes, saved, write_seeds
from tests.support.commands import ROOT, read_stats, require, run
from tests.support.scenarios import TRACERS, outcomes, replay, showmap, write_inputs

CRASH = b"K\x7c\xe0\xa3\x51"


def wide(*values):
    return [pytest.param(value, marks=pytest.mark.wide) for value in values]


@pytest.mark.every(3)
@pytest.mark.parametrize("kind", ["stripped", "afl", "library", *wide(
    "libfuzzer", "asan", "msan", "asan-library", "gcc-asan-library")])
def test_a_campaign_solves_its_way_to_the_bug(slime, build, kind):
    instance, _ = fuzz(slime, [b"Kabcdef"], *UNTIL_CRASH, "--", make(build, "record.c", kind))
    [bug] = bugs(instance)
    assert (bug["kind"], bug["called"]) == ("abort", "LLVMFuzzerTestOneInput")
    assert bug["input"].startswith(CRASH)
    stats = read_stats(instance)
    assert (stats["mode"], stats["stability"]) == ("usual", "100.00%")
    assert "called directly" in run("bash", "-c", bug["command"], check=2).stdout
    assert run("sh", "-c", bug["standalone"], check=None).returncode in (1, 77, -6, 134)


@pytest.mark.parametrize("kind", ["asan", "library", *wide("libfuzzer", "afl", "asan-library")])
def test_every_executor_ends_runs_alike(slime, build, tmp_path, kind):
    program = make(build, "record.c", kind, "-DOVERRUNS")
    paths = write_inputs(tmp_path / "inputs", ["fine", "", "crash", "fine"])
    paths[2].write_bytes(CRASH)
    for mode in ("native", "soft", "comparisons"):
        assert outcomes(replay(mode, paths, program)) == [
            ("exit", 0), ("exit", 0), ("crash", 6), ("exit", 0)]
    maps = [showmap(slime, paths[0], "--tracer", tracer, "--", program, *words).edges
            for tracer, words in zip(TRACERS, ([], ["@@"]))]
    assert maps[0] == maps[1]
    assert 2 < len(maps[0]) < 30  # none of libFuzzer or the sanitizer


@pytest.mark.parametrize("kind", ["library", "asan-library", *wide("gcc-asan-library")])
def test_a_librarys_heap_error_shows_without_slime_pt(slime, build, kind):
    require("valgrind")
    report = run_once(slime, b"End", "--", make(build, "record.c", kind, "-DOVERRUNS"))
    done = run("sh", "-c", report["standalone"], check=None)
    assert done.returncode and ("Invalid read" if kind == "library" else "overflow") in done.stderr


def test_stripping_changes_no_edge(slime, build, tmp_path):
    [path] = write_inputs(tmp_path / "inputs", ["Kabcd"])
    whole, stripped = (showmap(slime, path, "--", make(build, "record.c", kind)).edges
                       for kind in ("libfuzzer", "stripped"))
    assert len(whole) == len(stripped)


@pytest.mark.parametrize("kind", ["afl", *wide("libfuzzer", "library")])
@pytest.mark.parametrize("content, fault", [
    (b"Eab", "heap-buffer-overflow-read"), (b"Wab", "heap-buffer-overflow-write")])
def test_the_heap_check_sees_the_input_and_unfreed_blocks(slime, build, kind, content, fault):
    report = run_once(slime, content, "--", make(build, "record.c", kind, "-DOVERRUNS"))
    assert (report["kind"], report["heap_check"]) == (fault, True)
    assert "LLVMFuzzerTestOneInput" in report["place"]


def test_rejected_inputs_stay_out_of_the_queue(slime, build):
    program = make(build, "record.c", "stripped")
    instance, _ = fuzz(slime, [b"abc"], "-E", 30000, "-s", 1, "--", program)
    assert ord("P") in first_bytes(instance)
    assert [path for path in saved(instance) if path.read_bytes()[:-1].startswith(b"R")] == []
    assert "returned -1" in run_once(slime, b"RR", "--", program)["plain"]


def test_no_call_sees_what_an_earlier_one_left(slime, build):
    instance, _ = fuzz(slime, [b"x"], "-E", 30000, "--", make(build, "stateful.c", "library"))
    stats = read_stats(instance)
    assert (stats["total_crashes"], stats["unique_bugs"]) == ("0", "0")
    assert (stats["reset"], stats["stability"]) == ("in-place", "100.00%")
    assert ord("a") in first_bytes(instance)


def test_a_crash_that_needs_earlier_calls_is_kept_with_them(slime, build):
    program = make(build, "leftovers.c", "asan")
    instance, said = fuzz(slime, [b"Fa", b"xy"], "-E", 5000, "-s", 1, "--", program)
    assert bugs(instance) == [] and saved(instance, "crashes") == []
    inputs = sorted((instance / "sequences/000000").iterdir())
    assert "sequences/000000" in said
    assert saved(instance, "unconfirmed")[0].read_bytes() == inputs[-1].read_bytes()
    run(program, inputs[-1])
    assert "heap-use-after-free" in run(program, *inputs, check=1).stderr


def test_cmin_runs_each_input_after_a_reset(slime, build):
    inputs = write_seeds(slime.directory / "inputs", *(b"x" * size for size in range(1, 9)), b"a")
    slime("cmin", "-i", inputs, "-o", "few", "--", make(build, "stateful.c", "library"))
    assert sorted(path.read_bytes() for path in (slime.directory / "few").iterdir()) == [b"a", b"x"]


@pytest.mark.wide
def test_an_exit_is_a_crash_where_libfuzzer_says_so(slime, build):
    program = make(build, "leftovers.c", "libfuzzer")
    instance, _ = fuzz(slime, [b"ab"], *UNTIL_CRASH, "--", program)
    [bug] = bugs(instance)
    assert (bug["kind"], bug["input"][:1]) == ("exit-code", b"X")
    assert "LLVMFuzzerTestOneInput" in bug["place"]
    assert not any("LLVMSymbolizer" in line for line in bug["stderr"])
    assert "exit-code" in run("bash", "-c", bug["command"], check=2).stdout
    slime("-i", "-", "-o", "out", "-E", 100, "--", program)
    assert read_stats(instance)["unique_bugs"] == "1"
    assert run_once(slime, b"Xa", "--", program, "-error_exitcode=0")["outcome"] == "exit"
    report = run_once(slime, b"Xa", "--", make(build, "leftovers.c", "library"))
    assert report["plain"] == "exited with status 3"


def test_mutants_grow_once_short_ones_find_nothing(slime, build):
    program = make(build, "leftovers.c", "library", "-DLONG")
    instance, _ = fuzz(slime, [b"ab"], *UNTIL_CRASH, "--no-solver", "--", program)
    assert [len(bug["input"]) > 300 for bug in bugs(instance)] == [True]


@pytest.mark.wide
def test_a_resumed_campaign_keeps_its_queue_and_bugs(slime, build):
    program = make(build, "record.c", "stripped")
    instance, _ = fuzz(slime, [b"Kabcdef"], *UNTIL_CRASH, "--", program)
    before, queue = read_stats(instance), {path.name for path in saved(instance)}
    slime("-i", "-", "-o", "out", "-E", 5000, "--", program)
    after = read_stats(instance)
    assert queue <= {path.name for path in saved(instance)}
    assert int(after["execs_done"]) > int(before["execs_done"])
    assert int(after["edges_found"]) >= int(before["edges_found"])
    assert [bug["input"][:len(CRASH)] for bug in bugs(instance)] == [CRASH]
    assert (after["unique_bugs"], after["unconfirmed_crashes"]) == ("1", "0")


@pytest.mark.wide
@pytest.mark.parametrize("kind, reset", [("asan", "fork"), ("libfuzzer", "in-place")])
def test_it_works_on_a_kernel_that_cannot_skip_holes(slime, build, kind, reset):
    seeds = write_seeds(slime.directory / "seeds", b"Kabcdef")
    run(build(PROGRAMS + "old_kernel.c"), slime.path, "-i", seeds, "-o", "out", *UNTIL_CRASH, "--",
        make(build, "record.c", kind), cwd=slime.directory)
    instance = slime.directory / "out/default"
    assert [bug["input"][:len(CRASH)] for bug in bugs(instance)] == [CRASH]
    assert read_stats(instance)["reset"].startswith(reset)


def test_the_tools_and_resuming(user_slime, build):
    slime = user_slime
    slime.adopt(make(build, "record.c", "library")).chmod(0o644)
    inputs = write_seeds(slime.directory / "inputs", b"Pab", b"Pabc", b"xy", CRASH + b"and more")
    slime("tmin", "-i", inputs / "seed3", "-o", "small", "--", "fuzzer.so")
    assert (slime.directory / "small").read_bytes() == CRASH
    slime("cmin", "-i", inputs, "-o", "few", "--", "fuzzer.so")
    assert sorted(path.read_bytes() for path in (slime.directory / "few").iterdir()) == [
        b"Pab", b"xy"]
    assert "3 bytes" in slime("run", "--show-output", inputs / "seed0", "--", "fuzzer.so").stdout
    slime("-i", "few", "-E", 500, "--", "fuzzer.so")
    assert "resuming" in slime("-i", "-", "-E", 500, "--", "fuzzer.so").stderr


@pytest.mark.every(2)
@pytest.mark.parametrize("kind, flags", [
    ("libfuzzer", []), ("library", ["-DONLY_CROSS"]),
    *(pytest.param(kind, [], marks=pytest.mark.wide) for kind in ("asan", "afl", "library"))])
def test_its_own_mutator_and_cross_over_are_used(slime, build, kind, flags):
    program = make(build, "sealed.c", kind, *flags)
    instance, _ = fuzz(slime, [b"some words to change"], *UNTIL_CRASH, "--no-solver", "--", program)
    assert ["op:custom" in path.name for path in saved(instance, "crashes")][:1] == [True]


def test_a_mutator_that_crashes_stops_nothing(slime, build):
    program = make(build, "sealed.c", "library", "-DBROKEN")
    instance, said = fuzz(slime, [b"some words to change"], "-E", 5000, "--no-solver", "--",
                          program)
    assert "own mutator crashes" in said
    assert bugs(instance) == []


def test_what_a_first_call_sets_up_is_in_the_snapshot(slime, build, tmp_path):
    program = make(build, "lazy.c", "library", "-pthread")
    [path] = write_inputs(tmp_path / "inputs", ["a"])
    assert 0 < max(showmap(slime, path, "--", program).edges.values()) < 100
    instance, _ = fuzz(slime, [b"a"], *UNTIL_CRASH, "--", program)
    assert [bug["input"] for bug in bugs(instance)] == [b"L"]
    assert read_stats(instance)["mode"] == "usual"


@pytest.mark.every(2)
@on("docker-user", "ubuntu-self")
@pytest.mark.parametrize("kind", ["library", *wide("asan", "afl", "asan-library")])
def test_it_works_without_namespaces(box, build, kind):
    program = box.slime.adopt(make(build, "sealed.c", kind))
    seeds = write_seeds(box.directory / "seeds", b"some words to change")
    box("-i", seeds, *UNTIL_CRASH, "--no-solver", "--", program)
    assert [bug["kind"] for bug in bugs(box.directory / "slime-out/default")] == ["abort"]


def test_the_manuals_example(slime, tmp_path):
    require("clang")
    page = (ROOT / "docs/harnesses.md").read_text()
    slime.adopt(ROOT / "examples")
    [script] = re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S)
    done = run("bash", "-e", "-c", script, cwd=tmp_path,
               env={"PATH": f"{slime.path.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)})
    assert "Crash: segv-read in read_runs" in done.stdout and "Without slime-pt" in done.stdout
