"""Comparison solving, through whole campaigns on programs with a bug behind each kind."""
import pytest

from bench.maze import rooms, rooms_found
from tests.support.commands import read_stats, wait_until


@pytest.mark.parametrize("source, compiler", [("examples/maze.c", "clang"),
                                              ("examples/maze.c", "gcc"),
                                              ("tests/fuzz/programs/riddles.c", "gcc")])
def test_every_room_is_found_from_no_seeds(slime, build, source, compiler):
    """The search is random and budgeted by time, so one campaign may stall short of a room."""
    maze = build(source, "-O2", "-s", "-D_GNU_SOURCE", compiler=compiler)
    missing = set(rooms(maze))
    for seed in range(1, 9):
        instance, known = slime.directory / f"out{seed}" / "default", {}
        campaign = slime.start("-s", seed, "-V", 20, "-o", instance.parent, "--", maze, "@@")
        wait_until(lambda: campaign.poll() is not None
                   or rooms_found(maze, instance, known) >= missing)
        campaign.terminate()
        campaign.communicate()
        found = rooms_found(maze, instance, known)
        assert found <= set(rooms(maze))
        assert int(read_stats(instance)["solver_finds"]) > 0
        missing -= found
        if not missing:
            break
    assert not missing
