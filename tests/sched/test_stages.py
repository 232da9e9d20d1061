"""SLIME's stages, profiles and switches in real campaigns."""
import pytest

from tests.support.commands import read_stats, wait_until


@pytest.fixture
def campaign(slime, build):
    """campaign(done, *options) fuzzes until done(stats), and returns the final stats."""
    def fuzz(done, *options):
        instance = slime.directory / "out" / "default"
        process = slime.start("-s", 1, "-o", "out", *options, "--",
                              build("tests/sched/programs/tally.c", "-O1"))
        wait_until(lambda: process.poll() is not None or (
            (instance / "fuzzer_stats").exists() and done(read_stats(instance))))
        process.terminate()
        _, errors = process.communicate()
        assert process.returncode == 0, errors
        return read_stats(instance)
    return fuzz


def pulls(stats):
    return [int(count) for count in stats["slime_queue_pulls"].split()]


def test_a_default_campaign_goes_through_every_stage(campaign):
    stats = campaign(lambda stats: int(stats["slime_iterations"]) >= 2)
    assert int(stats["slime_iterations"]) >= 2
    assert sum(pulls(stats)) >= 34
    assert len(pulls(stats)) == 17 and pulls(stats).count(0) <= 8


@pytest.mark.parametrize("options", [["--select=random", "--no-replace", "--discount=0.9"],
                                     ["--select=all", "--no-skip", "--queue-ratio=0.1"]])
def test_the_ablations_pull_queues_too(campaign, options):
    assert sum(pulls(campaign(lambda stats: sum(pulls(stats)), *options))) > 0


@pytest.mark.parametrize("option", ["--select=off", "--profile=paper"])
def test_warm_up_can_outlast_the_fast_profiles_limit(campaign, option):
    stats = campaign(lambda _: False, option, "-E", 1_050_000)
    assert stats["slime_stage"] == "warm-up"
    assert int(stats["corpus_found"]) > 5
