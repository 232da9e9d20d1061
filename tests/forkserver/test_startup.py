"""What happens before the target turns to its input, and which program that is."""
import json

import pytest

from tests.support.campaigns import figure, first_bytes, write_seeds
from tests.support.scenarios import PROGRAMS, outcomes, replay, write_inputs


@pytest.mark.parametrize("script, words", [
    ("echo no licence >&2", "no licence"),
    ("echo usage: x FILE", "usage: x FILE"),
    (r"printf 'one\ntwo\n\n  three\r\n'; echo four >&2", "two / three / four"),
    (r"printf 'before\0after\n'", "before after"),
    ("printf %01000d 0; echo; echo the end", "0 / the end)"),
])
def test_the_last_words_of_an_early_exit_are_shown(slime, script, words):
    message = slime("-E", 1, "--", "sh", "-c", f"{script}; exit 3", "@@", check=1).stderr
    assert "exited with status 3 (it said: " in message
    assert words in message
    assert "one" not in message


def test_last_words_cannot_steer_the_terminal(slime):
    message = slime("-E", 1, "--", "sh", "-c", r"printf '\033[2Jred\a'", "@@", check=1).stderr
    assert "[2Jred" in message
    assert not set("\033\a") & set(message)


@pytest.mark.wide
def test_a_start_up_that_outlasts_the_timeout_is_named(slime):
    script = 'echo loading; sleep 100; cat "$0"'
    message = slime("-t", 1000, "-E", 1, "--", "sh", "-c", script, "@@", check=1).stderr
    assert "has not come to its input after 11 s (it said: loading)" in message
    assert "raise the timeout with -t" in message


@pytest.mark.every(2)
@pytest.mark.parametrize("script, outcome", [('sleep 0.3; : < "$0"', "exit"),
                                             (': < "$0"; sleep 5', "timeout")])
def test_a_plain_run_is_timed_from_its_first_use_of_the_input(slime, script, outcome):
    (slime.directory / "input").write_text("text")
    done = slime("run", "--json", "--no-heap-check", "-t", 100, "input", "--", "sh", "-c", script,
                 "@@", check=None)
    assert json.loads(done.stdout)["outcome"] == outcome


@pytest.mark.every(2)
@pytest.mark.parametrize("way", ["after", "popen"])
def test_a_program_is_covered_whose_helper_reads_the_input_too(slime, build, tmp_path, way):
    seeds = write_seeds(tmp_path / "in", b"a", b"Y", b"X")
    slime("-i", seeds, "-E", 1, "--no-solver", "--", build(PROGRAMS / "helped.c"), way, "@@")
    out = tmp_path / "slime-out/default"
    assert first_bytes(out, "crashes") == {ord("X")}
    assert figure(out, "unique_bugs") == 1
    done = slime("showmap", "-i", seeds, "-o", "maps", "--", build(PROGRAMS / "helped.c"), way,
                 "@@", check=None)
    maps = {path.read_text() for path in (tmp_path / "maps").iterdir()}
    assert len(maps) == (3 if way == "after" else 2), done.stderr


def test_a_start_up_that_times_the_counter_gets_to_its_input(build, tmp_path):
    """With a trap for each reading it would not, in time. The run's counter is made up again."""
    program = build(PROGRAMS / "calibrates.c", "-O1")
    paths = write_inputs(tmp_path / "inputs", ["counter"])
    assert outcomes(replay("soft", paths, program, "@@", timeout_ms=1000)) == [("exit", 3)]
