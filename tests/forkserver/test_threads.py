"""Threads take turns: the snapshot holds them, any of them may end a run, and runs repeat."""
import pytest

from tests.support.scenarios import (PROGRAMS, TRACERS, names, outcome, outcomes, plain, replay,
                                     showmap, showmaps, write_inputs)

ENDING = [name for name in names("threads.c") if not name.startswith("waits")]
each_mode = pytest.mark.parametrize("mode", ["soft", "native"])


@pytest.fixture
def program(build):
    return build(PROGRAMS / "threads.c", "-O2")


@pytest.mark.every(3)
@each_mode
@pytest.mark.parametrize("reader", [[], ["later"]], ids=["first", "later"])
def test_runs_end_as_the_program_does(program, tmp_path, mode, reader):
    paths = write_inputs(tmp_path / "inputs", ENDING)
    expected = [outcome(plain(path, program, "@@", *reader, cwd=tmp_path)) for path in paths]
    assert set(expected) == {("exit", 0), ("exit", 7), ("crash", 11)}
    found = outcomes(replay(mode, paths * 2, program, "@@", *reader, cwd=tmp_path))
    assert list(zip(ENDING * 2, found)) == list(zip(ENDING * 2, expected * 2))


@each_mode
def test_a_run_ends_in_any_thread_at_no_cost(program, tmp_path, mode):
    texts = ["pool", "exit_in_early_thread", "crash_in_early_thread", "event_loop", "name_and_user",
             "signals_for_early_thread", "write_larger_than_a_pipe", "fork_in_a_thread",
             "timer_with_a_thread", "nothing"]
    results = replay(mode, write_inputs(tmp_path / "inputs", texts), program, "@@", cwd=tmp_path)
    assert [result["workers"] for result in results] == [1] * len(texts)


def test_the_set_up_is_not_repeated(slime, program, tmp_path):
    paths = write_inputs(tmp_path / "inputs", ["pool"] * 5)
    done = slime("showmap", "-q", "-t", 60000, "-i", paths[0].parent, "-o", "maps", "--", program,
                 "@@", env={"AFL_DEBUG_CHILD": "1"})
    assert 0 < done.stdout.count("prepared") < len(paths)


def test_racing_threads_take_the_same_path_under_every_tracer(slime, program, tmp_path):
    texts = ["race", "pool", "spin_until_another_is_done"]
    paths = write_inputs(tmp_path / "inputs", texts * 2)
    soft, emulated = (showmaps(slime, paths, "--tracer", tracer, "--", program, "@@")
                      for tracer in TRACERS)
    assert soft[:3] == soft[3:] and emulated[:3] == emulated[3:]
    assert soft[0] == emulated[0] == showmap(slime, paths[0], "--", program, "@@").edges


@each_mode
@pytest.mark.parametrize("lingers, expected", [
    ("", [("timeout", 0), ("timeout", 0), ("crash", 11), ("timeout", 0)]),
    ("1", [("exit", 0), ("exit", 0), ("crash", 11), ("timeout", 0)])])
def test_an_endless_wait_is_a_hang_unless_the_program_lingers(program, tmp_path, mode, lingers,
                                                              expected):
    paths = write_inputs(tmp_path / "inputs", ["waits_for_ever", "waits_on_a_timer",
                                               "waits_and_then_crashes", "waits_in_a_deadlock"])
    results = replay(mode, paths, program, "@@", timeout_ms=5000, env={"LINGERS": lingers})
    assert outcomes(results) == expected
    assert results[-1]["workers"] == 1
