"""Comparison solving, through whole campaigns on examples/maze.c: a bug for each kind."""
import pytest

from bench.maze import rooms, rooms_found
from tests.support.commands import read_stats, wait_until


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_every_room_of_the_maze_is_found_from_no_seeds(slime, build, compiler):
    maze = build("examples/maze.c", "-O2", "-s", compiler=compiler)
    instance = slime.directory / "out" / "default"
    campaign = slime.start("-s", 1, "-V", 100, "-o", "out", "--", maze, "@@")
    wanted, known = set(rooms(maze)), {}
    wait_until(lambda: campaign.poll() is not None or rooms_found(maze, instance, known) >= wanted)
    campaign.terminate()
    campaign.communicate()
    assert rooms_found(maze, instance, known) == wanted
    assert int(read_stats(instance)["unique_bugs"]) == len(wanted)
