"""Campaigns and commands on a target that depends on the clock and on random bytes."""
import json
import re
import resource
import shutil

import pytest

from tests.support.campaigns import figure, first_bytes, fuzz_until, saved, write_seeds
from tests.support.commands import read_stats

VALUES = [f"6b000000{number:04x}{number:04x}" for number in range(1, 40)]


@pytest.fixture
def gambler(build):
    program = build("tests/fuzz/targets/gambler.c", "-O0", "-w")
    return lambda mode: ["--", program, mode, "@@"]


@pytest.fixture
def out(slime):
    return slime.directory / "slime-out/default"


def seeds(slime, *contents):
    return ["-i", write_seeds(slime.directory / "in", *contents)]


def value_of(path):
    return re.search(r",chance:(\w{16})", path.name)[1]


def only_bug(out):
    (path,) = out.glob("bugs/*/report.json")
    return path.parent, json.loads(path.read_text())


def run_on(slime, *words):
    return json.loads(slime("run", "--json", *words, check=None).stdout)


def write_under_each_value(slime, content):
    folder = slime.directory / "valued"
    folder.mkdir()
    for number, value in enumerate(VALUES):
        (folder / f"id:{number:06},chance:{value}").write_bytes(content)
    return folder


def early_sides(slime, gambler):
    """A value for the side of the early coin that skips the parser, and one for the other."""
    slime("showmap", "-e", "-i", write_under_each_value(slime, b"x"), "-o", "maps",
          *gambler("early"))
    maps = sorted((slime.directory / "maps").iterdir(), key=lambda path: path.stat().st_size)
    assert len({path.read_text() for path in maps}) == 2
    return value_of(maps[0]), value_of(maps[-1])


def test_runs_repeat_whatever_the_target_draws(slime, gambler, out):
    slime(*seeds(slime, b"x"), "-E", 50000, *gambler("wander"))
    stats = read_stats(out)
    assert (stats["stability"], stats["reset"]) == ("100.00%", "in-place")
    assert len({value_of(path) for path in saved(out)}) > 1


@pytest.mark.wide
@pytest.mark.parametrize("mode", ["coin", "early"])
def test_a_parser_behind_a_coin_has_one_bug_that_always_shows(slime, gambler, out, mode):
    skipping, _ = early_sides(slime, gambler)
    slime(*seeds(slime, b"xxxx"), "--chance", skipping, "--until-crash", "-V", 50, *gambler(mode))
    folder, report = only_bug(out)
    assert report["chance"] == value_of(saved(out, "crashes")[0])
    assert report["chance"] in (folder / "report.txt").read_text()
    assert not saved(out, "unconfirmed")
    for _ in range(6):
        assert run_on(slime, folder / "input", *gambler(mode)).get("id") == report["id"]


def test_a_rare_draw_is_met_and_every_command_replays_it(slime, gambler, out):
    target = gambler("rare")
    slime(*seeds(slime, b"bug and more"), "--until-crash", "-V", 50, *target)
    folder, report = only_bug(out)
    assert ("--chance " + report["chance"] in report["command"]) == report["replayed"]
    crash = saved(out, "crashes")[0]
    slime("showmap", "-i", crash, *target, check=2)
    slime("cmin", "-C", "-i", out / "crashes", "-o", "few", *target)
    shutil.copy(crash, slime.directory / "renamed")
    slime("showmap", "--chance", value_of(crash), "-i", "renamed", *target, check=2)
    done = slime("tmin", "-i", crash, "-o", "small", *target)
    assert (slime.directory / "small").read_bytes() == b"bug"
    named = re.findall(r"(--chance) (\w+)", done.stderr)
    for words in ([crash], [folder / "input"], [*sum(named, ()), "small"]):
        assert run_on(slime, *words, *target).get("id") == report["id"]


@pytest.mark.wide
def test_a_slow_start_is_not_repeated_for_nothing(slime, gambler):
    """One launch looks for the input, one takes the snapshot, and two are the seed's plain runs."""
    slime(*seeds(slime, b"x"), "--no-sandbox", "--no-solver", "--no-heap-check", "--tracer", "soft",
          "-V", 2, *gambler("slow-start"))
    assert (slime.directory / "starts").read_text() == "...."


def test_resuming_and_syncing_replay_the_values(slime, gambler, out):
    skipping, parsing = early_sides(slime, gambler)
    brief = ["--no-solver", "-E", 1, *gambler("early")]
    slime(*seeds(slime, b"x"), "--chance", parsing, *brief)
    slime("--chance", skipping, "-i", "-", *brief)
    slime("--chance", skipping, "-i", "in", "-S", "other", *brief)
    imports = [path for path in saved(out.parent / "other") if "sync:default" in path.name]
    assert value_of(imports[0]) == parsing
    assert figure(out, "edges_found") >= len(slime(
        "showmap", "-i", saved(out)[0], *gambler("early")).stdout.splitlines())


def test_cmin_keeps_both_sides_in_the_smallest_inputs(slime, gambler):
    folder = write_under_each_value(slime, b"x")
    (folder / f"large,chance:{VALUES[0]}").write_bytes(b"xxxxxx")
    slime("cmin", "-i", folder, "-o", "few", *gambler("early"))
    assert [path.read_bytes() for path in (slime.directory / "few").iterdir()] == [b"x", b"x"]


@pytest.mark.wide
def test_a_heap_error_behind_a_draw_keeps_its_value(slime, gambler, out):
    slime(*seeds(slime, b"b"), "--until-crash", "-V", 50, *gambler("heap"))
    folder, report = only_bug(out)
    assert report["kind"] == "heap-buffer-overflow-write"
    assert run_on(slime, folder / "input", *gambler("heap")).get("id") == report["id"]


@pytest.mark.wide
def test_a_crash_that_needs_the_made_up_rate_stays_unconfirmed(slime, gambler, out):
    slime(*seeds(slime, b"x", b"b"), "--no-heap-check", "-E", 1, *gambler("rate"))
    assert first_bytes(out, "unconfirmed") == {ord("b")}
    assert not saved(out, "crashes")


def test_sleeps_are_skipped_but_count_for_a_hang(slime, gambler, out):
    said = fuzz_until(slime, lambda: saved(out, "crashes") and saved(out, "hangs"),
                      *seeds(slime, b"xug"), "--no-heap-check", *gambler("sleep"))
    assert "counts as a hang only after 1" in said
    assert first_bytes(out, "hangs") == {ord("z")}


def test_a_seed_that_sleeps_past_the_given_timeout_is_refused(slime, gambler):
    done = slime(*seeds(slime, b"x"), "-t", 100, "-E", 1, *gambler("sleep"), check=1)
    assert "but the timeout is 100 ms" in done.stderr


def test_the_code_behind_a_false_alarm_is_fuzzed(slime, gambler, out):
    slime(*seeds(slime, b"xxxx"), "--until-crash", "-V", 50, *gambler("survive"))
    assert only_bug(out)[1]["kind"] == "abort"
    assert any(path.read_bytes()[3:4] == b"s" for path in saved(out))
    assert not saved(out, "unconfirmed")
    assert "not fuzzing" not in slime("-E", 1, *gambler("survive")).stderr


@pytest.mark.parametrize("limit, size, name", [(resource.RLIMIT_AS, 4 << 30, "ulimit -v"),
                                               (resource.RLIMIT_DATA, 400 << 20, "ulimit -d")])
def test_a_limit_that_stops_the_heap_check_is_named(slime, gambler, limit, size, name):
    done = slime(*seeds(slime, b"x"), "-E", 20000, *gambler("wander"),
                 preexec_fn=lambda: resource.setrlimit(limit, (size, size)))
    assert done.stderr.count(f"not looking for silent heap errors: '{name}'") == 1


def test_bad_options_are_refused(slime, gambler):
    assert "16 hex digits" in slime("run", "--chance", "12", "x", *gambler("coin"), check=1).stderr
    assert "one input" in slime("doctor", "-i", "a", "-i", "b", check=1).stderr
