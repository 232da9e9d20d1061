"""Programs that go on waiting after ordinary inputs, and ones that only do so by mistake."""
import json

import pytest

from tests.support.campaigns import first_bytes, saved, write_seeds
from tests.support.commands import read_stats

WAITS = "does not exit, but waits"
NEVER = 1000000  # milliseconds; a run that waited for this timeout would fail its test


def campaign(slime, family, kind, *seeds):
    words = ["-i", write_seeds(slime.directory / "seeds", *seeds)] if seeds else []
    said = slime(*words, "-o", "out", "-E", 1, "-t", 300, "--", family, kind, "@@").stderr
    return said, slime.directory / "out/default"


def report_of(slime, family, kind, content, timeout):
    (slime.directory / "input").write_text(content)
    done = slime("run", "--json", "-t", timeout, "input", "--", family, kind, "@@", check=None)
    report = json.loads(done.stdout)
    return report["outcome"], "and waits" in report["plain"], done.returncode


@pytest.mark.every(2)
@pytest.mark.parametrize("kind, hang", [("ticking_viewer", b"s"), ("viewer", b"d")])
def test_spinning_and_deadlocks_stay_hangs(slime, family, kind, hang):
    said, out = campaign(slime, family, kind, b"a", b"1", hang)
    assert said.count(WAITS) == 1
    assert first_bytes(out) == set(b"a1")
    assert read_stats(out)["mode"] == "usual"


def test_a_resumed_campaign_knows_it_too(slime, family):
    campaign(slime, family, "viewer", b"a")
    said, out = campaign(slime, family, "viewer")
    assert said.count(WAITS) == 1 and not saved(out, "hangs")


def test_an_endless_wait_in_a_program_that_exits_is_a_hang(slime, family):
    said, out = campaign(slime, family, "waits_once", b"a", b"1", b"w")
    assert WAITS not in said and first_bytes(out) == set(b"a1")


@pytest.mark.every(2)
@pytest.mark.parametrize("kind, content, timeout, expected", [
    ("viewer", "a", NEVER, ("exit", True, 0)),
    ("ticking_viewer", "a", NEVER, ("exit", True, 0)),
    ("viewer", "!", NEVER, ("crash", False, 2)),
    ("viewer", "s", 200, ("timeout", False, 2)),
    ("viewer", "d", 200, ("timeout", False, 2)),
    ("waits_once", "w", 200, ("timeout", False, 2)),
    ("naps", "!", NEVER, ("crash", False, 2))])
def test_run_tells_waiting_from_hanging(slime, family, kind, content, timeout, expected):
    assert report_of(slime, family, kind, content, timeout) == expected


@pytest.mark.wide
def test_a_fixed_bug_passes_although_the_program_waits(slime, family):
    _, out = campaign(slime, family, "viewer", b"a", b"!")
    [stored] = out.glob("bugs/*/input")
    slime("run", "out", check=2)
    stored.write_bytes(b"a")
    assert "and waits" in slime("run", "out").stdout


def test_the_corpus_tools_know_it(slime, family):
    seeds = write_seeds(slime.directory / "seeds", b"a", b"aa", b"1")
    command = ["-t", 300, "--", family, "viewer", "@@"]
    for words in (["cmin", "-i", seeds, "-o", "least"], ["showmap", "-i", seeds, "-o", "maps"],
                  ["showmap", "-i", seeds / "seed0", "-o", "map"],
                  ["tmin", "-i", seeds / "seed1", "-o", "small"]):
        assert slime(*words, *command).stderr.count(WAITS) == 1
    assert {path.read_bytes() for path in (slime.directory / "least").iterdir()} == {b"a", b"1"}
    assert (slime.directory / "map").read_text() == (slime.directory / "maps/seed0").read_text()
    assert (slime.directory / "small").read_bytes() == b"a"
