"""A plain run takes in every process that the command starts."""
import json

import pytest

from tests.forkserver.confined.box import box, on  # noqa: F401 (a fixture)

NEVER = 1000000  # milliseconds; a run that waited for this timeout would fail its test


def report_of(slime, directory, content, *command, timeout=NEVER):
    (directory / "input").write_text(content)
    done = slime("run", "--json", "--no-heap-check", "-t", timeout, "input", "--", *command, "@@",
                 check=None)
    return json.loads(done.stdout)


@pytest.mark.every(4)
@on("open-self", "docker-self")
@pytest.mark.parametrize("kind", ["worker", "detach", "orphan", "probes_first"])
def test_an_abort_in_any_process_is_a_crash(box, family, kind):  # noqa: F811
    assert report_of(box, box.directory, "!", family, kind)["outcome"] == "crash"
    assert report_of(box, box.directory, "a", family, kind)["outcome"] == "exit"


@pytest.mark.parametrize("kind", ["leaves_rest", "leaves_tick", "leaves_doze"])
def test_an_idle_helper_is_not_waited_for(slime, family, kind):
    report = report_of(slime, slime.directory, "a", family, kind)
    assert (report["outcome"], report["status"]) == ("exit", 7)


def test_a_helper_that_spins_is_a_hang(slime, family):
    report = report_of(slime, slime.directory, "a", family, "leaves_spin", timeout=100)
    assert report["outcome"] == "timeout"
