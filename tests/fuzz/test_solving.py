"""Comparison solving, through whole campaigns on programs with a bug behind each kind."""
import pytest

from bench.maze import rooms, rooms_found
from tests.support.commands import read_stats, wait_until


@pytest.mark.parametrize("source, compiler", [("examples/maze.c", "clang"),
                                              ("examples/maze.c", "gcc"),
                                              ("tests/fuzz/programs/riddles.c", "gcc")])
def test_every_room_is_found_from_no_seeds(slime, build, source, compiler):
    maze = build(source, "-O2", "-s", "-D_GNU_SOURCE", compiler=compiler)
    instance = slime.directory / "out" / "default"
    campaign = slime.start("-s", 1, "-V", 100, "-o", "out", "--", maze, "@@")
    wanted, known = set(rooms(maze)), {}
    wait_until(lambda: campaign.poll() is not None or rooms_found(maze, instance, known) >= wanted)
    campaign.terminate()
    campaign.communicate()
    assert rooms_found(maze, instance, known) == wanted
    assert int(read_stats(instance)["solver_finds"]) > 0
