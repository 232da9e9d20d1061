"""A run's clock and random bytes derive from its chance value, and waiting takes no real time."""
import os

import pytest

from tests.support.commands import start
from tests.support.scenarios import PROGRAMS, names, outcomes, replay, showmap, write_inputs

MODES = ["soft", "native"]
CHANCES = [f"{0x6b000000 + 77 * number:08x}{number:04x}{number:04x}" for number in range(3)]
SOURCES = "time gettimeofday monotonic usage rdtsc getrandom urandom duplicate".split()
DAY_MS = 24 * 3600 * 1000


@pytest.mark.every(3)
@pytest.mark.parametrize("source, when", [
    *((source, when) for source in SOURCES for when in ("before", "after")),
    ("at_random", "before"), ("mtime", "after"), ("rdrand", "after")])
def test_the_chance_alone_decides(build, tmp_path, source, when):
    """Native code cannot be kept from rdrand."""
    command = [build(PROGRAMS / "dice.c", "-O1"), source, when, "@@"]
    paths = write_inputs(tmp_path / "inputs", ["a", "b"])
    modes = ["soft"] if source == "rdrand" else MODES
    ways = [(mode, reset) for mode in modes for reset in ("auto", "fork")]
    draws = [{each for mode, reset in ways for each in outcomes(
        replay(mode, paths, *command, reset=reset, env={"CHANCE": chance}))} for chance in CHANCES]
    assert [len(found) for found in draws] == [1] * len(CHANCES)
    assert len(set.union(*draws)) > 1 and all(status >= 128 for _, status in set.union(*draws))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", names("waiting.c"))
def test_waiting(build, tmp_path, mode, name):
    paths = write_inputs(tmp_path / "inputs", ["deadline_from_start", name, name])
    results = replay(mode, paths, build(PROGRAMS / "waiting.c", "-O1"), "@@", timeout_ms=DAY_MS,
                     cwd=tmp_path, env={"CHANCE": CHANCES[0]})
    assert outcomes(results) == [("exit", 0)] * 3


@pytest.mark.parametrize("mode", MODES)
def test_a_sleep_past_the_timeout_is_a_hang(build, tmp_path, mode):
    paths = write_inputs(tmp_path / "inputs", [
        "deadline_from_start", "long_sleeps", "long_waits_for_nothing", "deadline_from_start"])
    results = replay(mode, paths, build(PROGRAMS / "waiting.c", "-O1"), "@@",
                     timeout_ms=DAY_MS // 8)
    assert outcomes(results) == [("exit", 0), ("timeout", 0), ("timeout", 0), ("exit", 0)]
    assert results[-1]["workers"] == 1


def test_an_unconfined_wait_for_another_process_is_real(slime, stock, tmp_path):
    """The answer comes only once the program has asked for it."""
    for name in ("questions", "answers"):
        os.mkfifo(tmp_path / name)
    path, = write_inputs(tmp_path / "inputs", ["x"])
    serving = 'exec 3<> questions 4<> answers; while read line <&3; do sleep 0.05; echo >&4; done'
    asking = 'read line < "$1"; echo > questions; read -t 30 line < answers; echo got $?'
    with start("sh", "-c", serving, cwd=tmp_path) as server:
        try:
            done = showmap(slime, path, "--no-sandbox", "--", stock("bash"), "-c", asking, "bash",
                           "@@")
        finally:
            server.kill()
    assert set(done.stdout.splitlines()) == {"got 0"}
