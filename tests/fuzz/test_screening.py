"""Which of a campaign's inputs the memory checks watch, and what comes of a suspect."""
import resource

import pytest

from tests.support.campaigns import figure, write_seeds
from tests.support.commands import ROOT

BAD = b"B\xb6"
SOUND = [bytes([first, 0]) for first in (0, 1, 2, 4, 8, 16, 32, 128)]
EXIT_BUG = 2


@pytest.fixture
def strides(build):
    return lambda *flags: build("tests/fuzz/screened/strides.c", "-O1", "-D_GNU_SOURCE",
                                f"-I{ROOT}", *flags)


def campaign(slime, tmp_path, seeds, *words, **options):
    slime("-i", write_seeds(tmp_path / "in", *seeds), "-o", "out", *words, **options)
    return tmp_path / "out/default"


def test_a_twentieth_of_all_executions_is_checked(slime, strides, tmp_path):
    out = campaign(slime, tmp_path, SOUND, "-E", 30000, "--", strides(), "@@")
    assert figure(out, "heap_checks") >= figure(out, "execs_done") / 20
    assert 5 <= figure(out, "heap_check_share") < 10
    assert figure(out, "heap_check_waiting") == figure(out, "cleared_inputs") == 0


@pytest.mark.every(2)
@pytest.mark.parametrize("flags, rest", [([], ["@@"]), (["-DHARNESS", "-shared", "-fPIC"], [])],
                         ids=["program", "harness"])
def test_an_error_on_a_known_path_is_found(slime, strides, tmp_path, flags, rest):
    out = campaign(slime, tmp_path, SOUND, "-E", 10000, "--", strides("-DKNOWN_PATH", *flags),
                   *rest)
    assert figure(out, "unique_bugs") == 1


def test_a_campaign_checks_its_entries_before_it_stops(slime, strides, tmp_path):
    out = campaign(slime, tmp_path, [*SOUND, BAD], "-E", 1, "--fail-on-bug", "--", strides(), "@@",
                   check=EXIT_BUG)
    assert figure(out, "heap_check_waiting") == 0


def test_clearing_an_input_does_not_clear_its_instruction(slime, strides, tmp_path):
    out = campaign(slime, tmp_path, [*SOUND[:5], BAD], "-E", 1, "--", strides("-DMISLEADS"), "@@")
    assert figure(out, "cleared_inputs") >= 4
    assert figure(out, "unique_bugs") == 1


def test_entries_get_guard_pages_where_there_is_no_room_for_a_shadow(slime, strides, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    done = slime("-i", write_seeds(tmp_path / "in", SOUND[0], BAD), "-o", "out", "-E", 1, "--",
                 strides(), "@@", preexec_fn=limit)
    assert done.stderr.count("checking only the heap, and only for queue entries") == 1
    assert figure(tmp_path / "out/default", "unique_bugs") == 1
