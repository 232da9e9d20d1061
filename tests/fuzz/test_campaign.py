"""One campaign: what it finds, what it writes, and how it takes a difficult target."""
import re
import shlex

import pytest

from tests.support.campaigns import (LETTERS, assert_no_gaps, figure, first_bytes, fuzz_until,
                                     saved, write_seeds)
from tests.support.commands import read_stats, require, run


@pytest.fixture
def out(tmp_path):
    write_seeds(tmp_path / "in", b"0123")
    return tmp_path / "slime-out/default"


@pytest.mark.parametrize("way", [["--", "@@"], ["--"], ["-f", "named", "--", "named"]])
def test_the_bare_command_covers_the_target(slime, quirks, out, way):
    dashes = way.index("--") + 1
    words = [*way[:dashes], quirks, "plain", *way[dashes:]]
    output = fuzz_until(slime, lambda: first_bytes(out) >= set(LETTERS), *words)
    assert shlex.split(re.search("To resume: +(.*)", output)[1]) == [
        str(word) for word in (slime.path, *words)]
    stats = read_stats(out)
    assert int(stats["corpus_count"]) == len(saved(out))
    assert (stats["reset"], stats["stability"]) == ("in-place", "100.00%")
    assert sorted(path.name for path in slime.directory.iterdir()) == ["in", "slime-out"]


def test_names_and_figures_are_those_of_afl(slime, quirks, out):
    slime("-i", "in", "-e", "txt", "-E", 20000, "--", quirks, "plain", "@@")
    first, *finds = (path.name for path in saved(out))
    assert re.fullmatch(r"id:000000,time:0,execs:0,chance:\w{16},orig:seed0\.txt", first)
    assert finds
    for name in finds:
        assert re.fullmatch(r"id:\d{6},src:\d{6},time:\d+,execs:\d+,chance:\w{16},op:\w+"
                            r"(,rep:\d+)?(,\+cov|,replaces:\d{6})?\.txt", name)
    assert_no_gaps(out)
    stats = read_stats(out)
    assert list(stats)[:2] == ["start_time", "last_update"]
    assert stats["format_version"] == "1"
    assert stats.keys() >= {"tracer", "slime_stage", "slime_pulls", "slime_replacements"}
    assert 20000 <= int(stats["execs_done"]) < 30000
    assert (out / "cmdline").read_text().splitlines() == [str(quirks), "plain", "@@"]
    header, *rows = (out / "plot_data").read_text().splitlines()
    assert {len(line.split(", ")) for line in (header, *rows)} == {13}
    booked = sum(float(value) for key, value in stats.items()
                 if key.endswith("_time") and "." in value)
    assert int(stats["run_time"]) - 0.1 < booked < int(stats["run_time"]) + 1.1


def test_finds_are_trimmed_but_seeds_stay_as_they_came(slime, quirks, out, tmp_path):
    seed = b"0" * 4096
    write_seeds(tmp_path / "in", seed)
    fuzz_until(slime, lambda: saved(out, ".state/trimmed"),
               "-i", "in", "--", quirks, "plain", "@@")
    assert saved(out)[0].read_bytes() == seed
    assert len(saved(out, ".state/trimmed")[0].read_bytes()) < 1024


def test_length_bounds(slime, quirks, out):
    slime("-i", "in", "-g", 3, "-G", 6, "-E", 20000, "--", quirks, "plain", "@@")
    assert len(saved(out)) > 1
    assert all(3 <= path.stat().st_size <= 6 for path in saved(out))


def test_no_allocation_per_execution(slime, build, quirks, out):
    counter = build("tests/fuzz/targets/allocations.c", "-O2", "-shared", "-fPIC")

    def allocations(executions):
        done = slime("-i", "in", "-o", executions, "-E", executions, "--", quirks, "plain", "@@",
                     env={"LD_PRELOAD": str(counter)})
        return int(re.search(r"allocations: (\d+)", done.stderr)[1])

    assert allocations(110000) - allocations(10000) < 10000


@pytest.mark.wide
@pytest.mark.parametrize("operands", [[], ["sh", "@@"]])
def test_a_start_up_that_runs_programs_for_ever_has_an_end(slime, operands):
    said = slime("-t", 100, "--", "sh", "-c", "while sleep 0.1; do :; done", *operands, check=1)
    assert "its input" in said.stderr


@pytest.mark.every(4)
@pytest.mark.parametrize("words, cause, cure", [
    (["--", "./missing", "@@"], "does not exist", "check the path"),
    (["--", "./arm", "@@"], "x86-64", ""),
    (["--", "QUIRKS", "deaf", "@@"], "never reads its input", "by hand"),
    (["--", "QUIRKS", "always-crash", "@@"], "crashes on every seed", "at least one input"),
    (["-t", 50, "--", "QUIRKS", "always-hang", "@@"], "hangs on every seed", "with -t"),
    (["-C", "--", "QUIRKS", "plain", "@@"], "crashes on no seed", "leave out -C"),
    (["--module", "libnone", "--", "QUIRKS", "plain", "@@"], "no module named libnone", "ldd"),
])
def test_a_useless_target_gets_cause_and_cure(slime, quirks, out, tmp_path, words, cause, cure):
    image = bytearray(quirks.read_bytes())
    image[18] = 183
    (tmp_path / "arm").write_bytes(image)
    (tmp_path / "arm").chmod(0o755)
    done = slime("-i", "in", *(quirks if word == "QUIRKS" else word for word in words), check=1)
    message = done.stderr.splitlines()[-1]
    assert cause in message and cure in message
    assert out.exists() == ("always-crash" in words or "libnone" in words)


@pytest.mark.every(4)
@pytest.mark.parametrize("quirk, shelf, name", [
    ("crash", "crashes", "id:000000,sig:11,"), ("hang", "hangs", "id:000000,src:"),
    ("disk", "limits", "id:000000,disk,"), ("refused", "limits", "id:000000,memory,"),
    pytest.param("memory", "limits", "id:000000,memory,", marks=pytest.mark.wide)])
def test_each_fault_has_its_shelf_and_the_campaign_goes_on(slime, quirks, out, quirk, shelf, name):
    patience = "200" if quirk == "hang" else "60000"
    fuzz_until(slime, lambda: saved(out, shelf) and first_bytes(out) >= set(LETTERS),
               "-i", "in", "--", quirks, quirk, "@@", env={"AFL_HANG_TMOUT": patience})
    assert saved(out, shelf)[0].name.startswith(name)
    assert first_bytes(out, shelf) == set(b"X")
    for other in {"crashes", "hangs", "limits", "unconfirmed"} - {shelf}:
        assert not saved(out, other)


@pytest.mark.every(2)
@pytest.mark.parametrize("timeout, queued", [([], True), (["-t", 30], False)])
def test_a_slow_input_is_no_hang(slime, quirks, out, timeout, queued):
    """It is fuzzed unless it passes the user's timeout."""
    fuzz_until(slime, lambda: figure(out, "timeout_time") >= 0.1 and first_bytes(out) >= set(
        LETTERS + b"X" * queued), "-i", "in", *timeout, "--", quirks, "slow", "@@",
        env={"AFL_HANG_TMOUT": "60000"})
    assert (ord("X") in first_bytes(out)) == queued
    assert not saved(out, "hangs")


def test_varying_edges_do_not_flood_the_queue(slime, quirks, out):
    fuzz_until(slime, lambda: figure(out, "execs_done") > 30000,
               "-i", "in", "--", quirks, "vary", "@@")
    assert len(saved(out)) - figure(out, "slime_replacements") < 60
    assert figure(out, "stability") < 80
    assert read_stats(out)["reset"] == "in-place"


@pytest.mark.every(2)
@pytest.mark.parametrize("quirk", ["old", "old-crash"])
def test_an_unfaithful_reset_is_given_up(slime, quirks, out, quirk):
    output = fuzz_until(slime, lambda: figure(out, "execs_done") and
                        read_stats(out)["reset"] == "fork", "-i", "in", "--", quirks, quirk, "@@")
    assert output.count("--reset fork") == 1
    assert "differed" in read_stats(out)["fork_reason"]
    assert not saved(out, "crashes")


def test_two_bugs_on_one_path(slime, quirks, out, tmp_path):
    write_seeds(tmp_path / "in", b"a", b"X", b"XQ")
    slime("-i", "in", "-E", 1, "--no-solver", "--", quirks, "twins", "@@")
    assert figure(out, "unique_bugs") == 2


def test_crash_exploration(slime, quirks, out):
    fuzz_until(slime, lambda: first_bytes(out) >= set(LETTERS),
               "-C", "-i", "in", "--", quirks, "always-crash", "@@")
    assert figure(out, "unique_bugs") == 1


@pytest.mark.parametrize("quirk, flags, status", [
    ("crash", ["--until-crash", "--fail-on-bug"], 2), ("crash", ["--until-crash"], 0),
    ("plain", ["-E", 2000, "--fail-on-bug"], 0)])
def test_exit_status_for_ci(slime, quirks, out, quirk, flags, status):
    slime("-i", "in", *flags, "--", quirks, quirk, "@@", check=status)
    assert figure(out, "unique_bugs") == (quirk == "crash")


@pytest.mark.every(3)
@pytest.mark.parametrize("room", [12, 40, 72])
def test_a_full_disk_stops_the_campaign_and_spoils_nothing(slime, quirks, out, tmp_path, room):
    if run(require("unshare"), "-rm", "true", check=None).returncode:
        pytest.skip("a small file system needs namespaces")
    (tmp_path / "small").mkdir()
    done = run("unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size={room}k none small && "$@";'
               "status=$?; cp -r small slime-out; exit $status", "sh",
               slime.path, "-i", "in", "-o", "small", "--", quirks, "crash", "@@",
               cwd=tmp_path, check=1)
    assert "The disk is full" in done.stderr
    assert_no_gaps(out)
    assert all(path.stat().st_size for path in saved(out) + saved(out, "crashes"))
    assert not list(out.rglob(".partial*"))
    slime("-i", "in", "-E", 100, "--", quirks, "crash", "@@")


@pytest.mark.parametrize("limit", ["-f 10000", "-n 64"])
def test_a_resource_limit_that_is_too_low_is_named(slime, quirks, tmp_path, limit):
    result = run("bash", "-c", f'ulimit {limit}; exec "$@"', "-", slime.path, "-E", 1, "--", quirks,
                 "plain", "@@", cwd=tmp_path, check=1)
    assert f"ulimit {limit[:2]}" in result.stderr


def test_a_fork_that_was_asked_for_is_no_problem(slime, quirks, out):
    result = slime("--reset", "fork", "-E", 1, "--", quirks, "plain", "@@")
    assert read_stats(out)["reset"] == "fork"
    assert "slower" not in result.stdout + result.stderr


def test_a_link_on_path_is_not_taken_for_a_wrapper(slime, quirks, tmp_path):
    (tmp_path / "alias").symlink_to(quirks)
    result = slime("-E", 1, "--", "alias", "plain", "@@", env={"PATH": str(tmp_path)})
    assert "covering" not in result.stdout + result.stderr
