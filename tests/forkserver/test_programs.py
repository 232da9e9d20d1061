"""Whatever runs by itself runs the same under the executor, traced or not."""
import pytest

from bench.programs import PAPER
from tests.forkserver.confined.box import on
from tests.support.commands import read_stats
from tests.support.scenarios import (PROGRAMS, TRACERS, assert_runs_as_plain, names, outcomes,
                                     replay, showmap, write_inputs)

MODES = [*TRACERS, "native"]
each_mode = pytest.mark.parametrize("mode", MODES)
each_tracer = pytest.mark.parametrize("tracer", TRACERS)


@pytest.mark.parametrize("mode", ["soft", "native", pytest.param("pt-emulated",
                                                                 marks=pytest.mark.wide)])
@pytest.mark.parametrize("source, name", [
    (source, name) for source in ("flow.c", "unusual.c", "input.c") for name in names(source)])
def test_scenario(slime, build, mode, source, name):
    assert_runs_as_plain(slime, mode, name, build(PROGRAMS / source, "-O2"), "@@")


@pytest.mark.parametrize("mode", ["soft", "native"])
def test_a_fault_is_a_crash_only_if_its_handler_ends_the_run(build, tmp_path, mode):
    program = build(PROGRAMS / "handlers.c", "-O1", "-Wl,-z,now")
    paths = write_inputs(tmp_path / "inputs", ["ends_inside", "ends_inside_with_the_mask",
                                               "recovers_with_the_mask", "recovers_and_goes_on"])
    assert outcomes(replay(mode, paths, program, "@@")) == [("crash", 11)] * 2 + [("exit", 3)] * 2


@on("wsl-docker-self")
def test_a_program_signals_itself_under_fixed_rules(box):
    script = 'trap "echo caught" USR1; read line < "$1"; kill -USR1 $$'
    done = box("showmap", "-q", "-t", 60000, "-i", "input", "-o", box.top / "map", "--",
               "sh", "-c", script, "sh", "@@", env={"AFL_DEBUG_CHILD": "1"})
    assert "caught" in done.stdout


@pytest.mark.every(2)
@each_mode
@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_static_threads_and_children(slime, build, mode, compiler):
    program = build(PROGRAMS / "flow.c", "-O2", "-static", compiler=compiler)
    for name in ("signals", "threads", "children", "other_programs"):
        assert_runs_as_plain(slime, mode, name, program, "@@")


@pytest.mark.every(2)
@each_mode
@pytest.mark.parametrize("source, compiler, flags", [
    ("exceptions.cc", "g++", ["-O2"]),
    ("exceptions.cc", "clang++", ["-O2", "-static"]),
    pytest.param("panics.rs", "rustc", ["-O"], marks=pytest.mark.wide),
    pytest.param("goroutines.go", "go build", [], marks=pytest.mark.wide)])
def test_languages(slime, build, mode, source, compiler, flags):
    program = build(PROGRAMS / source, *flags, compiler=compiler)
    for text in ("throw", "crash"):
        edges = assert_runs_as_plain(slime, mode, text, program, "@@")
        assert mode == "native" or edges


@pytest.mark.every(5)
@each_mode
@pytest.mark.parametrize("compiler, flags, faulty", [
    ("clang", "-DMAIN -fsanitize=address", "H"),
    ("gcc", "-DMAIN -fsanitize=address", "H"),
    ("clang", "-DMAIN -fsanitize=undefined", "I"),
    ("clang", "-fsanitize=fuzzer,address", "H"),
    pytest.param("clang", "-DMAIN -fsanitize=memory", "U", marks=pytest.mark.wide),
    pytest.param("clang", "-DMAIN -fsanitize=thread", "F", marks=pytest.mark.wide)])
def test_sanitizer_reports_are_crashes(slime, build, tmp_path, mode, compiler, flags, faulty):
    program = build(PROGRAMS / "harness.c", "-O1", *flags.split(), compiler=compiler)
    good, bad = write_inputs(tmp_path / "inputs", ["fine", faulty])
    if mode == "native":
        results = replay(mode, [good, bad, good], program, "@@")
        assert [result["outcome"] for result in results] == ["exit", "crash", "exit"]
    else:
        for path, status in ((good, 0), (bad, 2)):
            assert showmap(slime, path, "--tracer", mode, "--", program, "@@", check=status).edges


@pytest.mark.every(3)
@each_tracer
@pytest.mark.parametrize("wrapper", [
    'test -f "$1" && exec {flow} "$1"', 'test -s "$1" || exit; {flow} "$1"; exit $?',
    'exec {launcher} {flow} "$1"', 'exec env A=1 {flow} < "$1"', 'cat "$1" | {flow}'])
def test_wrappers_are_followed(slime, build, tmp_path, tracer, wrapper):
    flow = build(PROGRAMS / "flow.c", "-O2")
    script = tmp_path / "wrapper"
    script.write_text("#!/bin/sh\n" + wrapper.format(
        flow=flow, launcher=build(PROGRAMS / "launcher.c", "-O2")))
    script.chmod(0o755)
    [path] = write_inputs(tmp_path / "inputs", ["calls"])
    direct = showmap(slime, path, "--tracer", tracer, "--", flow,
                     *["@@"] * ('{flow} "$1"' in wrapper))
    wrapped = showmap(slime, path, "--tracer", tracer, "--", script, "@@")
    assert (wrapped.edges, wrapped.stdout) == (direct.edges, direct.stdout)
    campaign = slime("-i", path.parent, "-E", 1, "--tracer", tracer, "--", script, "@@")
    assert f"covering {flow}" in campaign.stderr


def test_a_pipe_that_closes_is_no_crash(tmp_path):
    paths = write_inputs(tmp_path / "inputs", ["line\n" * 9] * 50)
    results = replay("soft", paths, "sh", "-c", 'sort "$0" | head -1', "@@")
    assert outcomes(results) == [("exit", 0)] * 50


@pytest.mark.parametrize("mode", ["soft", "native"])
def test_crashes_and_exits_in_turn(build, tmp_path, mode):
    paths = write_inputs(tmp_path / "inputs", [
        "exit_status", "crash_by_abort", "switches", "crash_by_division", "calls crash",
        "crash_in_thread", "handled_sigill", "crash_at_destination", "nonsense"])
    assert outcomes(replay(mode, paths, build(PROGRAMS / "flow.c", "-O2"), "@@")) == [
        ("exit", 21), ("crash", 6), ("exit", 0), ("crash", 8), ("crash", 11), ("crash", 11),
        ("exit", 0), ("crash", 4), ("exit", 1)]


@pytest.mark.parametrize("mode", ["soft", "native"])
@pytest.mark.parametrize("words", [
    ['read word < "$0"; test $word = first || grep -q rest "$0"', "@@"],
    ['word=$(read line < "$0"; echo $line); test $word = first || grep -q rest "$0"', "@@"],
    ['read word; test $word = first || grep -q rest /dev/stdin'],
    ['read word; test $word = first || test "$(cat)" = rest']])
def test_later_programs_see_the_input(tmp_path, mode, words):
    paths = write_inputs(tmp_path / "inputs", ["first\n", "go\nrest\n", "go\nother\n", "first\n"])
    assert [status for _, status in outcomes(replay(mode, paths, "sh", "-c", *words))] == [
        0, 0, 1, 0]


@pytest.mark.parametrize("mode", ["soft", "native"])
def test_each_run_has_the_helper_that_started_before_the_input(stock, tmp_path, mode):
    script = ('open HELPER, "-|", "echo", 7; $said = <HELPER>; open INPUT, shift;'
              "close HELPER or exit 1; exit $said + <INPUT>")
    paths = write_inputs(tmp_path / "inputs", ["1", "2", "3"])
    assert outcomes(replay(mode, paths, stock("perl"), "-e", script, "@@")) == [
        ("exit", 8), ("exit", 9), ("exit", 10)]


def test_the_input_has_the_extension(slime, stock, tmp_path):
    """bzip2 names its output after its input, and then deletes the input."""
    [path] = write_inputs(tmp_path / "inputs", ["text"])
    done = showmap(slime, path, "-e", "txt", "--", stock("bzip2"), "-v", "@@")
    assert "input.txt: " in done.stderr and "bits/byte" in done.stderr


@pytest.mark.every(5)
@pytest.mark.parametrize("kind, line", [
    *(pytest.param(*case, marks=[pytest.mark.wide] * ("ffmpeg" in case[1])) for case in PAPER),
    ("txt", "bzip2 @@")])
def test_campaign_on_stock_program(user_slime, stock, sample, kind, line):
    name, *arguments = line.split()
    seeds = user_slime.adopt(sample(kind).parent)
    user_slime("-i", seeds, "-o", "out", "-s", 1, "-E", 400, "--", stock(name), *arguments)
    stats = read_stats(user_slime.directory / "out/default")
    assert int(stats["corpus_count"]) > 3 and stats["unconfirmed_crashes"] == "0"
    assert sorted(path.name for path in user_slime.directory.iterdir()) == ["out", seeds.name]
    if name not in ("ffmpeg", "gdk-pixbuf-pixdata", "bzip2"):
        assert stats["reset"] != "fork", stats["fork_reason"]


@pytest.mark.parametrize("mode", ["soft", "native"])
@pytest.mark.parametrize("words", [[], ["late"]])
def test_a_program_may_sandbox_itself(namespaces, build, tmp_path, mode, words):
    paths = write_inputs(tmp_path / "inputs", ["x3", "x5"])
    results = replay(mode, paths, build(PROGRAMS / "sandboxed.c", "-O2"), *words)
    assert outcomes(results) == [("exit", 3), ("exit", 5)]


@pytest.mark.parametrize("mode, status", [("native", 0), ("soft", 1)])
def test_only_a_native_c_library_is_led_to_the_agent(build, tmp_path, mode, status):
    paths = write_inputs(tmp_path / "inputs", ["look"])
    program = build(PROGRAMS / "redirected.c", "-O1")
    assert outcomes(replay(mode, paths, program, "@@")) == [("exit", status)]
