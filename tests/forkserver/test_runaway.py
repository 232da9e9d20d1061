"""A target that would go on for ever is stopped, and the next input runs as if it had not."""
import os
import shutil
from pathlib import Path

import pytest

from tests.support.commands import read_stats, start
from tests.support.scenarios import PROGRAMS, names, outcomes, replay, write_inputs

each_mode = pytest.mark.parametrize("mode", ["soft", "native"])
FINE = ("exit", 0)


@pytest.fixture
def runaway(build, tmp_path):
    """Each test has its own copy, by which its processes are known. None may be left."""
    path = shutil.copy(build(PROGRAMS / "runaway.c", "-O2"), tmp_path)
    yield path
    for process in Path("/proc").glob("[0-9]*"):
        try:
            assert os.readlink(process / "exe") != path
        except OSError:
            pass


def between_good_inputs(mode, runaway, name, **options):
    directory = Path(runaway).parent
    paths = write_inputs(directory / "inputs", ["nothing", name, "nothing", "nothing"])
    results = replay(mode, paths, runaway, "@@", cwd=directory, **options)
    assert outcomes(results[:1] + results[2:]) == [FINE] * 3
    assert results[0]["checksum"] == results[2]["checksum"] == results[3]["checksum"]
    assert sorted(path.name for path in directory.iterdir()) == ["inputs", "runaway"]
    return outcomes(results)[1]


@pytest.mark.every(3)
@each_mode
@pytest.mark.parametrize("name", ["loop", "sleep", "output", "orphan"])
def test_endless_runs_time_out(runaway, mode, name):
    assert between_good_inputs(mode, runaway, name, timeout_ms=500)[0] == "timeout"


def test_waiting_for_the_cpu_is_no_timeout(runaway):
    cpus = [min(os.sched_getaffinity(0))]
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, cpus)}
    rivals = [start("timeout", 20, "sha1sum", "/dev/zero", **pinned) for _ in range(5)]
    try:
        assert between_good_inputs("soft", runaway, "twenty_milliseconds", timeout_ms=50,
                                   **pinned) == FINE
    finally:
        for rival in rivals:
            rival.terminate()
            rival.communicate()


@pytest.mark.every(4)
@pytest.mark.parametrize("mode, name, limit", [
    ("soft", "memory", 0), ("soft", "disk", 1), ("soft", "processes", 2), ("native", "disk", 1),
    ("native", "processes", 2)])
def test_greed_is_a_limit_and_no_crash(runaway, mode, name, limit):
    assert between_good_inputs(mode, runaway, name) == ("limit", limit)


@each_mode
@pytest.mark.parametrize("name", ["terminal", "reservation"])
def test_harmless_runs_finish(runaway, mode, name):
    assert between_good_inputs(mode, runaway, name) == FINE


@pytest.mark.every(3)
@each_mode
@pytest.mark.parametrize("name", [name for name in names("runaway.c") if "scribble" in name])
def test_scribbling_spoils_only_its_own_run(runaway, mode, name):
    between_good_inputs(mode, runaway, name, timeout_ms=1000)


@pytest.mark.wide
@pytest.mark.parametrize("tracer", ["soft", "pt-emulated"])
def test_the_campaign_goes_on(slime, runaway, tmp_path, tracer):
    seeds = write_inputs(tmp_path / "seeds", ["nothing", "loop", "orphan", "scribble_shared_ones",
                                              "scribble_private"])
    slime("-i", seeds[0].parent, "-o", "out", "--tracer", tracer, "-t", 100, "-s", 1, "-E", 300,
          "--", runaway, "@@")
    assert int(read_stats(tmp_path / "out/default")["execs_done"]) >= 300
