"""The plain run decides the mode, and finds the crashes that the fuzzer's run misses."""
import shlex

import pytest

from tests.forkserver.confined.box import box, on  # noqa: F401 (a fixture)
from tests.support.campaigns import figure, first_bytes, fuzz_until, saved, write_seeds
from tests.support.commands import read_stats
from tests.support.stock import EVERYDAY, OTHERS, content, each_case

TRACERS = ["soft", "pt-emulated"]
QUICK_HANG = {"AFL_HANG_TMOUT": "300"}


@pytest.fixture
def contrary(build):
    return build("tests/fuzz/targets/contrary.c", "-O0", "-w")


@pytest.fixture
def out(slime):
    return slime.directory / "out/default"


def start_with(slime, *seeds):
    return ["-i", write_seeds(slime.directory / "seeds", *seeds), "-o", "out"]


def assert_usual(out):
    stats = read_stats(out)
    assert (stats["mode"], stats["differing_inputs"]) == ("usual", "0")


@pytest.mark.every(5)
@pytest.mark.parametrize("kind, mode, tracer", [
    ("semaphore", "program-start", "soft"), ("semaphore", "program-start", "pt-emulated"),
    ("timer", "usual", "soft"), ("lock", "program-start", "soft"),
    ("pid", "program-start", "soft"), ("rate", "real-clock", "soft"),
    ("helper", "usual", "soft"), ("filter", "usual", "soft"), ("filter", "usual", "pt-emulated")])
def test_the_bug_behind_a_difference_is_found(slime, contrary, out, kind, mode, tracer):
    done = slime(*start_with(slime, b"a"), "--tracer", tracer, "--until-crash", "-V", 60, "--",
                 contrary, kind, "@@")
    assert read_stats(out)["mode"] == mode
    assert (f"(mode {mode})" in done.stderr) == (mode != "usual")
    assert first_bytes(out, "crashes") == {ord("!")}


def test_a_move_keeps_the_program_behind_a_wrapper_covered(slime, contrary, out):
    slime(*start_with(slime, b"a"), "-E", 1, "--", "sh", "-c", f"{contrary} semaphore @@; true")
    assert read_stats(out)["mode"] == "program-start"
    assert str(contrary) in (out / "edges").read_text()


@pytest.mark.wide
def test_a_parent_that_acts_on_its_helpers_status_is_run(slime, contrary, out):
    slime(*start_with(slime, b"n", b"no", b"a"), "-E", 1, "--", contrary, "verdict", "@@")
    assert read_stats(out)["mode"] == "usual"
    assert figure(out, "total_crashes") >= 2 and figure(out, "unique_bugs") == 1


@pytest.mark.wide
def test_a_campaign_moves_later_and_resumes_there(slime, contrary, out):
    words = start_with(slime, b"S", b"Sa", b"Sb")
    command = ["--", contrary, "pid_later", "@@"]
    said = fuzz_until(slime, lambda: figure(out, "execs_done") and
                      read_stats(out)["mode"] == "program-start", *words, *command)
    assert "exits with 3 in the fuzzer, but exits with 0 on its own" in said
    assert len(saved(out, "differing")) >= 3
    slime(*words, "-E", 1, *command)
    assert read_stats(out)["mode"] == "program-start"


@pytest.mark.parametrize("tracer", TRACERS)
def test_no_mode_matches(slime, contrary, tracer):
    done = slime(*start_with(slime, b"a", b"b"), "--tracer", tracer, "-E", 1, "--", contrary,
                 "maps", "@@", check=1)
    assert "exits with 3 in the fuzzer, but exits with 0 on its own" in done.stderr
    assert "looking around" in done.stderr


def test_no_edge_is_covered(slime, contrary):
    done = slime(*start_with(slime, b"a"), "-E", 1, "--", contrary, "branchless", "@@", check=1)
    assert "take no edge" in done.stderr and "--module" in done.stderr


def test_one_input_that_differs_is_kept_and_stops_nothing(slime, contrary, out):
    said = fuzz_until(slime, lambda: figure(out, "differing_inputs"),
                      *start_with(slime, b"a", b"m"), "--", contrary, "maps_once", "@@")
    assert "differing/" in said and read_stats(out)["mode"] == "usual"
    assert first_bytes(out, "differing") == {ord("m")}
    assert "differing/" in slime("status", "out").stdout
    assert "differing/" in slime("report", "--stdout", "out").stdout


@pytest.mark.every(2)
@pytest.mark.parametrize("kind", ["native_crash", "slow_crash"])
def test_a_seed_that_crashes_natively_is_a_finding(slime, contrary, out, kind):
    words = [*start_with(slime, b"a", b"b", b"c", b"n"), "-E", 1]
    for _ in range(2):
        slime(*words, "--", contrary, kind, "@@", env=QUICK_HANG)
        seeds = [path for path in saved(out, "crashes") if "orig:" in path.name]
        assert [path.read_bytes() for path in seeds] == [b"n"]
    assert len(list(out.glob("bugs/*/report.txt"))) == 1


def test_that_holds_when_the_campaign_cannot_start(slime, contrary, out):
    done = slime(*start_with(slime, b"n"), "-E", 1, "--", contrary, "native_crash", "@@", check=1)
    assert "a seed crashes the plain binary" in done.stderr
    assert len(list(out.glob("bugs/*/report.txt"))) == 1


@pytest.mark.every(2)
@pytest.mark.parametrize("kind", ["native_crash", "slow_crash"])
def test_a_find_that_crashes_natively_is_a_finding(slime, contrary, out, kind):
    slime(*start_with(slime, b"a"), "--until-crash", "-V", 60, "--", contrary, kind, "@@",
          env=QUICK_HANG)
    assert first_bytes(out, "crashes") == {ord("n")}


def test_a_panic_behind_a_hook_that_exits_is_found(slime, build, out):
    program = build("tests/fuzz/targets/hooked.rs", "-O", compiler="rustc")
    slime(*start_with(slime, b"a"), "--until-crash", "-V", 60, "--", program)
    assert first_bytes(out, "crashes") == {ord("!")}
    assert_usual(out)


def test_seeds_without_a_plain_run_are_told(slime, contrary, out):
    seeds = start_with(slime, *[b"x"] * 3000)
    said = slime(*seeds, "-E", 1, "--", contrary, "maps_once", "@@").stderr
    done = int(figure(out, "plain_seed_runs"))
    assert f"{3000 - done} seeds have had no run on the plain binary" in said
    assert figure(out, "referee_time") > 0


@pytest.mark.every(4)
@pytest.mark.parametrize("script", [
    "{} chatter @@", "{} memory_use @@", "{} coin @@", "{} flood @@ | head -n 1",
    "trap '' PIPE; {} flood @@ | head -n 1", "echo begin; {} chatter @@; echo end; exit 7",
    "cat @@ | wc"])
def test_a_correct_set_up_keeps_its_mode(slime, contrary, out, script):
    slime(*start_with(slime, b"a", b"b"), "-E", 300, "--", "sh", "-c", script.format(contrary))
    assert_usual(out)


@pytest.mark.wide
@on("docker-self")
@pytest.mark.parametrize("kind, mode", [("chatter", "usual"), ("pid", "program-start")])
def test_under_landlock(box, contrary, kind, mode):  # noqa: F811
    """There, the input's path differs in each launch."""
    box("-i", "input", "-o", "out", "-E", 1, "--", "sh", "-c", f"{contrary} {kind} @@; true")
    assert read_stats(box.directory / "out/default")["mode"] == mode


@pytest.mark.every(2)
@pytest.mark.parametrize("source, flags, compiler, arguments", [
    ("tests/fuzz/targets/contrary.c", ["-w", "-fsanitize=address"], "clang", ["chatter", "@@"]),
    ("tests/forkserver/programs/goroutines.go", [], "go build", ["@@"])])
def test_a_large_runtime_keeps_its_mode(slime, build, out, source, flags, compiler, arguments):
    program = build(source, *flags, compiler=compiler)
    slime(*start_with(slime, b"a", b"b"), "-E", 50, "--", program, *arguments)
    assert_usual(out)


def test_the_other_commands_choose_a_mode_too(slime, contrary):
    seeds = write_seeds(slime.directory / "seeds", b"a", b"b", b"c", b"cc")
    done = slime("cmin", "-i", seeds, "-o", "least", "--", contrary, "semaphore", "@@")
    assert "(mode program-start)" in done.stderr
    kept = {path.read_bytes() for path in (slime.directory / "least").iterdir()}
    assert kept == {b"a", b"b", b"c"}
    done = slime("showmap", "-i", seeds, "-o", "maps", "--", contrary, "maps", "@@")
    assert "the results may be wrong" in done.stderr


def assert_keeps_its_mode(slime, stock, data, line):
    name, *arguments = shlex.split(line)
    seeds = write_seeds(slime.directory / "seeds", content(data))
    done = slime("showmap", "-C", "-i", seeds, "-o", "map", "-t", 20000, "--", stock(name),
                 *arguments, env={"LANG": "C.UTF-8"})
    assert "in the fuzzer" not in done.stderr


@pytest.mark.every(2)
@each_case([(data, lines[:1]) for data, lines in EVERYDAY])
def test_everyday_programs_keep_their_mode(slime, stock, data, line):
    assert_keeps_its_mode(slime, stock, data, line)


@pytest.mark.wide
@each_case([(data, lines[1:]) for data, lines in EVERYDAY] + OTHERS)
def test_other_programs_keep_their_mode(slime, stock, data, line):
    assert_keeps_its_mode(slime, stock, data, line)
