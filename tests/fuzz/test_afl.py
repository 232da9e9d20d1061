"""AFL++'s real tools, variables and flags, together with slime-pt."""
import re
import time

import pytest

from tests.support.campaigns import (LETTERS, QUIRKS, await_true, figure, first_bytes, fuzz_until,
                                     saved, stop, write_seeds)
from tests.support.commands import require, run, wait_until

AFL_SETTINGS = dict.fromkeys(["AFL_NO_AFFINITY", "AFL_SKIP_CPUFREQ", "AFL_NO_UI", "AFL_ALLOW_TMP",
                              "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "AFL_IMPORT_FIRST"], "1")


@pytest.fixture
def out(tmp_path):
    write_seeds(tmp_path / "in", b"0")
    write_seeds(tmp_path / "letters", *(bytes([letter]) for letter in LETTERS))
    return tmp_path / "slime-out/default"


@pytest.fixture
def afl_fuzz(build, tmp_path):
    program = build(QUIRKS, "-O0", compiler="afl-clang-fast")
    return lambda *words, quirk="plain", env={}: run(
        require("afl-fuzz"), "-o", "slime-out", "-t", 10000, *words, "--", program, quirk, "@@",
        cwd=tmp_path, env=AFL_SETTINGS | env)


def sources(instance):
    return {match[1] for path in saved(instance) if (match := re.search(r"sync:(\w+)", path.name))}


def outlast_first_second(instance):
    """AFL++ 5 leaves a sibling for its next round if that started in the present second."""
    wait_until((instance / "cmdline").exists)
    wait_until(lambda: time.time() > (instance / "cmdline").stat().st_mtime + 1)


def test_afl_fuzz_reads_our_queue(slime, quirks, afl_fuzz, out):
    slime("-S", "slime", "-i", "letters", "-E", 1, "--", quirks, "plain", "@@")
    outlast_first_second(out.parent / "slime")
    afl_fuzz("-M", "afl", "-i", "in", "-E", 200)
    assert sources(out.parent / "afl") == {"slime"}


def test_a_secondary_afl_fuzz_takes_us_for_the_main(slime, quirks, afl_fuzz, out):
    process = slime.start("-M", "slime", "-G", 4, "-i", "letters", "--", quirks, "plain", "@@")
    await_true(process, lambda: (out.parent / "slime/is_main_node").exists())
    write_seeds(out.parent.parent / "in", b"longer than any of our mutants")
    outlast_first_second(out.parent / "slime")
    afl_fuzz("-S", "afl", "-i", "in", "-E", 200, env={"AFL_DISABLE_TRIM": "1"})
    await_true(process, lambda: sources(out.parent / "slime") == {"afl"})
    stop(process)
    assert sources(out.parent / "afl") == {"slime"}


def test_resuming_from_afl_fuzz_and_back(slime, quirks, afl_fuzz, out):
    afl_fuzz("-i", "letters", "-s", 1, quirk="crash", env={"AFL_BENCH_UNTIL_CRASH": "1"})
    names, executions = saved(out) + saved(out, "crashes"), figure(out, "execs_done")
    slime("-i", "-", "-E", 1, "--", quirks, "crash", "@@")
    assert set(names) <= set(saved(out) + saved(out, "crashes"))
    assert figure(out, "execs_done") > executions
    assert figure(out, "unique_bugs") == 1
    afl_fuzz("-i", "-", "-E", 1)
    assert first_bytes(out) >= set(LETTERS)


def test_afl_whatsup_and_afl_plot(slime, quirks, out, tmp_path):
    target = slime.adopt(quirks).rename(tmp_path / '$(touch pwned)"<b>')
    process = slime.start("-i", "in", "--", target, "crash", "@@")
    await_true(process, lambda: figure(out, "saved_crashes"))
    done = run(require("afl-whatsup"), "slime-out", cwd=tmp_path, env={"TERM": "dumb"})
    stop(process)
    assert "Fuzzers alive : 1" in done.stdout
    assert re.search(r"Crashes saved : \D*[1-9]", done.stdout)
    require("gnuplot")
    run(require("afl-plot"), out, "plots", cwd=tmp_path)
    assert (tmp_path / "plots/edges.png").stat().st_size
    assert not list(tmp_path.rglob("pwned"))


@pytest.mark.every(5)
@pytest.mark.parametrize("variables, quirk, ending", [
    ({"AFL_BENCH_UNTIL_CRASH": "1"}, "crash", "at the first crash"),
    ({"AFL_BENCH_UNTIL_CRASH": "1", "AFL_CRASH_EXITCODE": "77"}, "exit", "at the first crash"),
    ({"AFL_BENCH_UNTIL_CRASH": "1", "AFL_TARGET_ENV": "A=1 QUIRK='q r'"}, "variable",
     "at the first crash"),
    ({"AFL_BENCH_JUST_ONE": "1"}, "plain", "after one seed"),
    ({"AFL_EXIT_ON_TIME": "1"}, "plain", "lack of finds"),
    pytest.param({"AFL_EXIT_WHEN_DONE": "1"}, "plain", "lack of finds", marks=pytest.mark.wide)])
def test_variables_that_end_a_campaign(slime, quirks, out, variables, quirk, ending):
    assert ending in slime("-i", "in", "--", quirks, quirk, "@@", env=variables).stdout
    assert all(name in (out / "fuzzer_setup").read_text() for name in variables)


def test_variables_for_lengths_and_trimming(slime, quirks, out, tmp_path):
    write_seeds(tmp_path / "in", b"0" * 200)
    slime("-i", "in", "-E", 5000, "--", quirks, "plain", "@@",
          env={"AFL_DISABLE_TRIM": "1", "AFL_INPUT_LEN_MIN": "100", "AFL_INPUT_LEN_MAX": "200"})
    assert len(saved(out)) > 1 and not saved(out, ".state/trimmed")
    assert all(100 <= path.stat().st_size <= 200 for path in saved(out))


@pytest.mark.parametrize("final", ["0", "1"])
def test_variables_for_syncing(slime, quirks, out, tmp_path, final):
    process = slime.start("-G", 4, "-F", "other", "-i", "in", "--", quirks, "plain", "@@",
                          env={"AFL_SYNC_TIME": "60", "AFL_FINAL_SYNC": final})
    await_true(process, lambda: len(saved(out)) > 1)
    write_seeds(tmp_path / "other", b"longer than any mutant")
    stop(process)
    assert figure(out, "corpus_imported") == int(final)


def test_preload_and_debug_child(slime, build, quirks, out):
    library = build("tests/fuzz/targets/allocations.c", "-O2", "-shared", "-fPIC")
    words = ["-i", "in", "-E", 1, "--no-heap-check", "--", quirks, "plain", "@@"]
    assert "allocations:" not in slime(*words, env={"AFL_PRELOAD": str(library)}).stderr
    assert "allocations:" in slime(
        *words, env={"AFL_PRELOAD": str(library), "AFL_DEBUG_CHILD": "1"}).stderr


def test_a_binary_only_script_runs_unchanged(slime, quirks, out):
    flags = "-Q -O -c 0 -l 2AT -p fast -d -D".split()
    output = fuzz_until(slime, lambda: figure(out, "execs_done"), "-i", "in", "-m", "none", "-t",
                        "1000+", *flags, quirks, "plain", "@@",
                        env={"AFL_ENTRYPOINT": "0x1000", "AFL_AUTORESUME": "1"})
    for word in ("-Q", "-O", "-c", "-l", "-p", "-d", "-D", "AFL_ENTRYPOINT"):
        assert output.count(f"slime-pt: {word} ") == 1


@pytest.mark.parametrize("words, variables, message", [
    ([], {}, "no target given"),
    (["stauts", "slime-out"], {}, "neither a command nor a program"),
    (["--frobnicate", "--", "x"], {}, "unknown option --frobnicate"),
    (["-t", "soon", "--", "x"], {}, "milliseconds"),
    (["-M", "../up", "--", "x"], {}, "letters, digits"),
    (["-M", "a", "-S", "b", "--", "x"], {}, "not both"),
    (["-g", "9", "-G", "3", "--", "x"], {}, "no less than -g"),
    (["-o"], {}, "needs an argument"),
    (["-o", __file__, "--", "x"], {}, "another directory with -o"),
    (["--", "x"], {"AFL_HANG_TMOUT": "1s"}, "AFL_HANG_TMOUT"),
    (["--", "x"], {"AFL_TARGET_ENV": "A='open"}, "AFL_TARGET_ENV")])
def test_usage_errors(slime, words, variables, message):
    assert message in slime(*words, env=variables, check=1).stderr


def test_help_and_version(slime):
    assert "--fail-on-bug" in slime("--help").stdout
    assert re.fullmatch(r"slime-pt \d+\.\d+\.\d+\n", slime("--version").stdout)


def mapped(slime, quirks, tmp_path, *words):
    """What showmap writes for many inputs, by the name of each map."""
    slime("showmap", *words, "-o", "maps", "--", quirks, "plain", "@@")
    return {path.name: path.read_text() for path in (tmp_path / "maps").iterdir()}


def map_of(slime, quirks, text):
    return slime("showmap", "--", quirks, "plain", "@@", input=text).stdout


def test_showmap_takes_a_list_with_blanks(slime, quirks, tmp_path):
    files = {"one": "a", "two words": "b", "end": "c", "end ": "d"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "list").write_bytes(b"one \t\r\n\r\n  \ntwo words  \nend\nend \r\n\n")
    assert mapped(slime, quirks, tmp_path, "-I", "list") == {
        name: map_of(slime, quirks, text) for name, text in files.items()}


def test_showmap_takes_every_input_option(slime, quirks, tmp_path):
    for folder, text in {"one": b"a", "two": b"b", "three": b"c"}.items():
        write_seeds(tmp_path / folder, text)
    (tmp_path / "list").write_text("three/seed0\n")
    assert mapped(slime, quirks, tmp_path, "-i", "one", "-i", "two/seed0", "-I", "list") == {
        name: map_of(slime, quirks, text)
        for name, text in {"seed0": "a", "1-seed0": "b", "2-seed0": "c"}.items()}


def test_no_map_replaces_another_input(slime, quirks, tmp_path):
    write_seeds(tmp_path / "one", b"a")
    write_seeds(tmp_path / "two", b"b")
    done = slime("showmap", "-i", "one", "-i", "two", "-o", "two", "--", quirks, "plain", "@@",
                 check=1)
    assert "overwrite the input two/seed0" in done.stderr
    assert (tmp_path / "two/seed0").read_bytes() == b"b"


@pytest.mark.parametrize("variables, size", [({}, 65536), ({"AFL_MAP_SIZE": "1000000"}, 1000000)])
def test_tuples_fit_the_map_of_afl_cmin(slime, quirks, variables, size):
    edges = [line.split(":") for line in map_of(slime, quirks, "a").split()]
    shown = slime("showmap", "-Z", "--", quirks, "plain", "@@", input="a", env=variables).stdout
    assert edges and [int(word) for word in shown.split()] == [
        int(index) % size * 1000 + int(value) for index, value in edges]
