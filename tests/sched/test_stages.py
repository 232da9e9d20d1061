"""SLIME's stages, profiles and switches in real campaigns."""
import itertools
import shutil
import struct

import pytest

from tests.support.commands import BUILD, Slime, read_stats, wait_until

QUEUES = 17
PULLS = 34  # in one Exploitation
PULL_RUNS = 20_000
QUEUE_FLOOR = 8


class Outcome:
    """What a campaign leaves: its statistics, and the state that sched/saved_state.c saves."""

    def __init__(self, instance):
        self.instance = instance
        self.stats = read_stats(instance)
        self.pulls = [int(count) for count in self.stats["slime_queue_pulls"].split()]
        state = (instance / ".state" / "scheduler").read_bytes()
        header = struct.Struct(f"<{8 + 4 * QUEUES}Q{3 * QUEUES + 1}d")
        self.bandit_pulls = header.unpack_from(state)[-1]
        self.visits = [history[-1] for history in struct.iter_unpack("<3Q6I", state[header.size:])]

    def __getitem__(self, name):
        return int(self.stats[name])


def gains(before, after):
    return [new - old for old, new in zip(before, after)]


def spread(pulls):
    """How unevenly the queues were pulled, apart from those that never were."""
    return max(pulls) - min(filter(None, pulls))


def fuzz(slime, program, *options, until=lambda stats: False):
    instance = slime.directory / "out" / "default"
    process = slime.start("-s", 1, "-o", "out", *options, "--", program)
    wait_until(lambda: process.poll() is not None or (
        (instance / "fuzzer_stats").exists() and until(read_stats(instance))))
    process.terminate()
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    return Outcome(instance)


@pytest.fixture(scope="module")
def tally(build):
    return build("tests/sched/programs/tally.c", "-O1")


@pytest.fixture(scope="module")
def warmed(tally, tmp_path_factory):
    """A campaign that has pulled queues at random. Its seeds leave only the path of a short input
    to be found, so no pull is ever rewarded."""
    with Slime(BUILD / "slime-pt", tmp_path_factory.mktemp("warmed")) as slime:
        seeds = slime.directory / "in"
        seeds.mkdir()
        for loop, count in itertools.product(range(12), [0, 1, 2, 3, 6, 7, 14, 15]):
            seed = bytearray(12)
            seed[loop] = count
            (seeds / f"{loop}-{count}").write_bytes(seed)
        return fuzz(slime, tally, "-i", seeds, "--select=random", "--no-replace",
                    until=lambda stats: int(stats["slime_pulls"]) >= PULLS)


@pytest.fixture
def resume(slime, tally, warmed):
    """resume(*options) goes on with a copy of that campaign, which starts with an Update."""
    def go_on(*options, **how):
        shutil.rmtree(slime.directory / "out", ignore_errors=True)
        shutil.copytree(warmed.instance.parent, slime.directory / "out")
        return fuzz(slime, tally, *options, **how)
    return go_on


def test_a_default_campaign_goes_through_every_stage(slime, tally):
    outcome = fuzz(slime, tally, until=lambda stats: int(stats["slime_iterations"]) >= 2)
    assert outcome["slime_iterations"] >= 2
    assert sum(outcome.pulls) >= PULLS
    assert len(outcome.pulls) == QUEUES and outcome.pulls.count(0) <= 8


@pytest.mark.every(2)
@pytest.mark.parametrize("option", ["--select=off", "--profile=paper"])
def test_warm_up_can_outlast_the_fast_profiles_limit(slime, tally, option):
    outcome = fuzz(slime, tally, option, "-E", 1_050_000)
    assert outcome.stats["slime_stage"] == "warm-up"
    assert outcome["corpus_found"] > 5


def test_select_random_pulls_unevenly(warmed):
    """With no finds to tell the queues apart, the other choices give each the same."""
    assert sum(map(int, warmed.stats["slime_queue_finds"].split())) == 0
    assert spread(warmed.pulls) > 1


def test_the_bandit_turns_to_the_queues_that_it_knows_least(warmed, resume):
    after = resume("-E", 5 * PULL_RUNS)
    pulled = [queue for queue, gain in enumerate(gains(warmed.pulls, after.pulls)) if gain]
    assert pulled
    assert spread([after.pulls[queue] for queue in pulled]) <= 1


def test_select_all_pulls_each_queue_in_turn(warmed, resume):
    pulls = gains(warmed.pulls, resume("--select=all", "-E", 18 * PULL_RUNS).pulls)
    assert spread(pulls) <= 1
    assert all(new for old, new in zip(warmed.pulls, pulls) if old)


@pytest.mark.parametrize("options, kept", [([], 1), (["--discount=0.25"], 0.25)])
def test_an_update_discounts_the_bandits_past(warmed, resume, options, kept):
    after = resume(*options, "-E", PULL_RUNS)
    new_pulls = after["slime_pulls"] - warmed["slime_pulls"]
    assert after.bandit_pulls == kept * warmed.bandit_pulls + new_pulls


@pytest.mark.parametrize("options, skipping", [([], True), (["--no-skip"], False)])
def test_the_favoured_get_most_visits_unless_none_is_skipped(warmed, resume, options, skipping):
    after = resume(*options, "--select=all", "--queue-ratio=1", "-E", 8 * PULL_RUNS)
    visits = sorted(gains(warmed.visits, after.visits), reverse=True)
    share = sum(visits[:after["corpus_favored"]]) / sum(visits)
    assert (share > 0.45) == skipping


def test_a_low_queue_ratio_keeps_a_pull_to_few_seeds(warmed, resume):
    after = resume("--queue-ratio=0.01", "--no-skip", "-E", PULL_RUNS * 9 // 10)
    # A first visit may come outside the pull.
    visited = sum(new > old > 0 for old, new in zip(warmed.visits, after.visits))
    pulls_begun = after["slime_pulls"] - warmed["slime_pulls"] + 1
    assert visited <= QUEUE_FLOOR * pulls_begun


@pytest.mark.parametrize("options, replacing", [([], True), (["--no-replace"], False)])
def test_exploration_replaces_seeds_unless_that_is_off(warmed, resume, options, replacing):
    """When every queue holds every seed, all properties tie for the top."""
    after = resume(*options, "--queue-ratio=1", "-E", (PULLS + 5) * PULL_RUNS)
    assert (after["slime_replacements"] > 0) == replacing
