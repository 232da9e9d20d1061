"""Processes and programs that a run starts have the agent, and belong to the run."""
import pytest

from tests.support.scenarios import (PROGRAMS, TRACERS, names, outcomes, plain, replay, showmap,
                                     write_inputs)

ORDINARY = [name for name in names("children.c") if not name.startswith("unseen")]
each_mode = pytest.mark.parametrize("mode", ["soft", "native"])


@pytest.mark.every(3)
@each_mode
@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-static"])
def test_children_work_and_keep_the_worker(build, tmp_path, mode, flags):
    program = build(PROGRAMS / "children.c", "-O2", flags)
    paths = write_inputs(tmp_path / "inputs", ORDINARY)
    (tmp_path / "written").touch(0o700)
    for path in paths:
        assert plain(path, program, "@@", cwd=tmp_path).returncode == 0, path.read_text()
        (tmp_path / "made").unlink(missing_ok=True)
    results = replay(mode, paths * 3, program, "@@", cwd=tmp_path)
    assert dict(zip(ORDINARY, outcomes(results))) == dict.fromkeys(ORDINARY, ("exit", 0))
    assert outcomes(results) == [("exit", 0)] * len(results)
    assert results[-1]["workers"] == results[len(paths)]["workers"]


@each_mode
def test_a_run_lasts_until_every_process_has_ended_or_waits(build, tmp_path, mode):
    paths = write_inputs(tmp_path / "inputs", [
        "unseen_crash_of_a_program", "unseen_crash_of_a_daemon", "unseen_crash_before_a_hang",
        "unseen_crash_at_the_parents_death", "unseen_idle_helper", "nothing"])
    results = replay(mode, paths, build(PROGRAMS / "children.c", "-O2"), "@@", timeout_ms=1000)
    assert outcomes(results) == [("crash", 11), ("crash", 11), ("crash", 6), ("crash", 6),
                                 ("exit", 4), ("exit", 0)]


@pytest.mark.every(3)
@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-static"])
def test_a_started_program_has_the_same_edges_under_every_tracer(slime, build, tmp_path, flags):
    """Two programs at fixed addresses have different code in the same place."""
    parent = build(PROGRAMS / "starter.c", "-O2", flags)
    child = build(PROGRAMS / "flow.c", "-O2", flags)
    path, = write_inputs(tmp_path / "inputs", ["switches"])
    soft, emulated = (showmap(slime, path, "--tracer", tracer, "--", parent, "@@", child).edges
                      for tracer in TRACERS)
    assert soft == emulated
    assert any(parent.name in edge for edge in soft)
    if flags != "-static":  # where the C library's own code depends on the arguments
        alone = showmap(slime, path, "--", child, "@@").edges
        assert len(alone) > 10 and set(alone) <= set(soft)
