"""Seed folders as people have them."""
import os

import pytest

from tests.support.campaigns import figure, saved, write_seeds

MIB = 1 << 20


def originals(instance):
    return sorted(path.read_bytes() for path in saved(instance) if ",orig:" in path.name)


def test_an_untidy_folder(slime, quirks, tmp_path):
    seeds = write_seeds(tmp_path / "my seeds", b"a", b"a", b"")
    write_seeds(seeds / "deep/er", b"b")
    write_seeds(seeds / ".git", b"not a seed")
    (seeds / "linked folder").symlink_to(write_seeds(tmp_path / "elsewhere", b"c"))
    (seeds / "linked file").symlink_to(write_seeds(tmp_path / "other", b"d") / "seed0")
    (seeds / "loop").symlink_to(".")
    (seeds / "dangling").symlink_to("nowhere")
    os.mkfifo(seeds / "pipe")
    odd = ["-x", "$(id) `id`", "line\nbreak", "\x1b[2J", "n" * 255, os.fsdecode(b"\xff"), "é,op:x"]
    for index, name in enumerate(odd):
        (seeds / name).write_bytes(b"%d" % index)
    done = slime("-i", seeds, "-o", seeds / "out", "-E", 100, "--", quirks, "plain", "@@")
    instance = seeds / "out/default"
    expected = [b"%d" % index for index in range(len(odd))] + [b"a", b"b", b"c", b"d"]
    assert originals(instance) == expected
    assert all(path.name.isascii() and path.name.isprintable() for path in saved(instance))
    assert "dangling" in done.stderr and "pipe" in done.stderr

    slime("-i", seeds, "-o", seeds / "out", "-E", 100, "--", quirks, "plain", "@@")
    assert originals(instance) == expected


def test_one_file_as_the_seed(slime, quirks, tmp_path):
    slime("-i", write_seeds(tmp_path, b"a") / "seed0", "-E", 100, "--", quirks, "plain", "@@")
    assert originals(tmp_path / "slime-out/default") == [b"a"]


def test_each_of_several_folders_is_taken(slime, quirks, tmp_path):
    slime("-i", write_seeds(tmp_path / "one", b"a"), "-i", write_seeds(tmp_path / "two", b"b"),
          "-E", 1, "--", quirks, "plain", "@@")
    assert originals(tmp_path / "slime-out/default") == [b"a", b"b"]


def test_a_folder_of_empty_files_gives_way_to_built_in_seeds(slime, quirks, tmp_path):
    done = slime("-i", write_seeds(tmp_path / "in", b""), "-E", 100, "--", quirks, "plain", "@@")
    assert "built-in seeds" in done.stderr
    assert originals(tmp_path / "slime-out/default")


def test_a_missing_folder(slime, quirks, tmp_path):
    assert "leave it out" in slime("-i", "typo", "--", quirks, "plain", "@@", check=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_seed_that_crashes_is_named_and_saved(slime, quirks, tmp_path):
    done = slime("-i", write_seeds(tmp_path / "in", b"X", b"a"), "-E", 1, "--", quirks, "crash")
    assert "in/seed0: the target crashes" in done.stderr
    assert originals(tmp_path / "slime-out/default") == [b"a"]
    assert saved(tmp_path / "slime-out/default", "crashes")[0].read_bytes() == b"X"


def test_a_seed_that_hangs_is_named(slime, quirks, tmp_path):
    done = slime("-i", write_seeds(tmp_path / "in", b"X", b"a"), "-E", 1, "--", quirks, "hang",
                 env={"AFL_HANG_TMOUT": "500"})
    assert "in/seed0: the target times out" in done.stderr
    assert originals(tmp_path / "slime-out/default") == [b"a"]


def test_a_timeout_that_is_too_short_is_told_from_a_hang(slime, quirks, tmp_path):
    done = slime("-i", write_seeds(tmp_path / "in", b"X"), "-t", 20, "--", quirks, "slow", check=1)
    assert "ms for a seed, but the timeout is 20 ms" in done.stderr and "start-up" in done.stderr


@pytest.mark.wide
def test_a_slow_target_gets_a_longer_timeout(slime, tmp_path):
    done = slime("-i", write_seeds(tmp_path / "in", b"a"), "-E", 1, "--no-solver", "--", "sh", "-c",
                 "read line; sleep 1.2")
    assert "counts as a hang only after" in done.stderr
    assert originals(tmp_path / "slime-out/default") == [b"a"]


@pytest.mark.wide
def test_large_seeds_are_whole_or_refused(slime, quirks, tmp_path):
    seeds = write_seeds(tmp_path / "in", b"a", b"b")
    os.truncate(seeds / "seed0", 64 * MIB + 1)
    os.truncate(seeds / "seed1", 64 * MIB)
    done = slime("-i", seeds, "-E", 1, "--", quirks, "plain", "@@")
    assert "refusing" in done.stderr and "in/seed0" in done.stderr and "64 MiB" in done.stderr
    assert saved(tmp_path / "slime-out/default")[0].stat().st_size == 64 * MIB

    done = slime("-i", seeds / "seed0", "-o", "none", "--", quirks, "plain", "@@", check=1)
    assert "at most 64 MiB" in done.stderr


def test_a_dictionary_reaches_the_mutants(slime, stock, tmp_path):
    (tmp_path / "words").write_bytes(b'\xef\xbb\xbf# words\r\n\r\nbad\r\nword="zq7#Lk"\r\n')
    done = slime("-x", "words", "--no-solver", "--until-crash", "-E", 100000, "--", stock("grep"),
                 "-qE", "zq7.Lk", "@@", env={"AFL_CRASH_EXITCODE": "0"})
    assert "words" in done.stderr and "3" in done.stderr
    assert b"zq7" in saved(tmp_path / "slime-out/default", "crashes")[0].read_bytes()


def test_a_stop_at_a_silent_error_leaves_no_seed_unchecked(slime, quirks, tmp_path):
    seeds = write_seeds(tmp_path / "in", *(b"%d" % number for number in range(200)))
    (seeds / "the last").write_bytes(b"X")
    slime("-i", seeds, "--until-crash", "--", quirks, "overflow", "@@")
    out = tmp_path / "slime-out/default"
    assert saved(out, "crashes")[0].read_bytes() == b"X"
    assert figure(out, "heap_checks") > 200 and figure(out, "heap_check_waiting") == 0
