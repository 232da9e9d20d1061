"""Comparison solving, through whole campaigns on programs with a bug behind each kind."""
import pytest

from bench.maze import rooms, rooms_found
from tests.support.commands import read_stats, wait_until

RIDDLES = "tests/fuzz/programs/riddles.c"
FLAGS = ["-O2", "-s", "-D_GNU_SOURCE"]


@pytest.mark.every(3)
@pytest.mark.parametrize("source, compiler", [("examples/maze.c", "clang"),
                                              ("examples/maze.c", "gcc"), (RIDDLES, "gcc")])
def test_one_campaign_finds_every_room_from_no_seeds(slime, build, source, compiler):
    maze = build(source, *FLAGS, compiler=compiler)
    wanted = set(rooms(maze))
    instance, known = slime.directory / "out" / "default", {}
    campaign = slime.start("-s", 1, "-V", 110, "-o", "out", "--", maze, "@@")
    wait_until(lambda: campaign.poll() is not None or rooms_found(maze, instance, known) >= wanted)
    campaign.terminate()
    campaign.communicate()
    assert rooms_found(maze, instance, known) == wanted
    assert int(read_stats(instance)["solver_finds"]) > 0


def test_a_comparison_past_the_end_of_the_seed_is_met(slime, build):
    riddles = build(RIDDLES, *FLAGS, compiler="gcc")
    room = bytes([rooms(riddles).index("keyed_hex")])
    (slime.directory / "seed").write_bytes(room + b"id")
    slime("-s", 1, "-i", "seed", "-o", "out", "-E", 3000, "--", riddles, "@@")
    solved = (slime.directory / "out/default/queue").glob("*src:000000*op:solve*")
    assert any(path.read_bytes().startswith(room + b"id=") for path in solved)
