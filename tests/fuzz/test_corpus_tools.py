"""showmap and cmin."""
import random
import re
import shlex

import pytest

from tests.support.campaigns import LETTERS, QUIRKS, write_seeds
from tests.support.commands import require, run


def test_showmap_formats(slime, quirks, tmp_path):
    seed = write_seeds(tmp_path, b"a") / "seed0"

    def show(*flags):
        return slime("showmap", "-i", seed, *flags, "--", quirks, "plain", "@@").stdout

    lines = show().splitlines()
    assert all(re.fullmatch(r"\d{6,}:[1-8]", line) for line in lines)
    assert lines == sorted(lines, key=lambda line: int(line.split(":")[0]))
    edges = [re.fullmatch(r"quirks\+0x[0-9a-f]+ quirks\+0x[0-9a-f]+ (\d+)", line)
             for line in show("--addresses").splitlines()]
    assert sorted(edge[1] for edge in edges) == sorted(re.findall(r":(\d+)", show("-r")))
    assert show("-e").splitlines() == [line[:-1] + "1" for line in lines]
    assert len(show("-b")) == 65536


def test_showmap_takes_its_input_as_afl_showmap_does(slime, quirks, tmp_path):
    seed = write_seeds(tmp_path, b"a") / "seed0"
    expected = slime("showmap", "-i", seed, "--", quirks, "plain", "@@").stdout
    assert slime("showmap", "-o", "-", "--", quirks, "plain", seed).stdout == expected
    assert slime("showmap", "--", quirks, "plain", "@@", input="a").stdout == expected


@pytest.mark.parametrize("quirk, status", [("exit", 0), ("crash", 2), ("hang", 2), ("deaf", 1)])
def test_showmap_exit_status(slime, quirks, quirk, status):
    timeout = 50 if quirk == "hang" else 60000
    slime("showmap", "-t", timeout, "--", quirks, quirk, "@@", input="X", check=status)


def test_showmap_on_a_folder(slime, quirks, tmp_path):
    inputs = write_seeds(tmp_path / "in", b"a", b"X", b"")
    write_seeds(inputs / "below", b"b")
    target = ["--", quirks, "crash", "@@"]
    slime("showmap", "-i", inputs, "-o", "maps", *target)
    union = set()
    for name in ("seed0", "seed1", "seed2", "below/seed0"):
        alone = slime("showmap", "-i", inputs / name, *target, check=None).stdout
        assert (tmp_path / "maps" / name).read_text() == alone
        union |= set(re.findall(r"(\d+):", alone))
    merged = slime("showmap", "-C", "-i", inputs, *target).stdout
    assert set(re.findall(r"(\d+):", merged)) == union
    (tmp_path / "list").write_bytes(b"in/seed0\r\n\r\nin/seed1\nin/seed2\nin/below/seed0")
    assert slime("showmap", "-C", "-I", "list", *target).stdout == merged


@pytest.mark.parametrize("words", ["-i in -o in", "-i in/seed0 -o in/../in/seed0",
                                   "-C -i in -o in/seed0", "-I list -o in"])
def test_showmap_overwrites_no_input(slime, quirks, tmp_path, words):
    seed = write_seeds(tmp_path / "in", b"a") / "seed0"
    (tmp_path / "list").write_text("in/seed0\n")
    message = slime("showmap", *words.split(), "--", quirks, "plain", "@@", check=1).stderr
    assert "overwrite" in message
    assert seed.read_bytes() == b"a"


@pytest.mark.parametrize("variables, value", [({}, 0), ({"AFL_TARGET_ENV": "RUST_BACKTRACE=1"}, 1)])
def test_rust_backtraces_are_off_unless_set_for_the_target(slime, variables, value):
    result = slime("run", "--show-output", __file__, "--", "printenv", "RUST_BACKTRACE",
                   env={"RUST_BACKTRACE": "full"} | variables)
    assert str(value) in result.stdout.splitlines()


def test_cmin_keeps_all_coverage_with_no_spare_input(slime, stock, sample, tmp_path):
    rng, original = random.Random(1), sample("jpg").read_bytes()

    def damaged():
        data = bytearray(original[:rng.randrange(1, 2 * len(original))])
        data[rng.randrange(len(data))] = rng.randrange(256)
        return data

    def features(folder):
        slime("showmap", "-t", 60000, "-i", folder, "-o", f"{folder}-maps", *target)
        return [set(path.read_text().split()) for path in (tmp_path / f"{folder}-maps").iterdir()]

    write_seeds(tmp_path / "all", *(damaged() for _ in range(600)))
    target = ["--", stock("djpeg"), "-scale", "1/8", "@@"]
    slime("cmin", "-t", 60000, "-i", "all", "-o", "kept", *target)
    kept = features("kept")
    assert set.union(*kept) == set.union(*features("all"))
    for index, own in enumerate(kept):
        assert own - set.union(*kept[:index], *kept[index + 1:])


@pytest.mark.parametrize("flags, kept", [([], [b"a"]), (["-C"], [b"X"]), (["-A"], [b"X", b"a"])])
def test_cmin_and_crashes(slime, quirks, tmp_path, flags, kept):
    write_seeds(tmp_path / "in", b"aaa", b"a", b"X", b"XX")
    words = ["cmin", *flags, "-i", "in", "-o", "out", "--", quirks, "crash", "@@"]
    slime(*words)
    assert sorted(path.read_bytes() for path in (tmp_path / "out").iterdir()) == kept
    assert "not empty" in slime(*words, check=1).stderr


def test_cmin_keeps_inputs_of_one_name(slime, quirks, tmp_path):
    slime("cmin", "-i", write_seeds(tmp_path / "one", b"a"), "-i",
          write_seeds(tmp_path / "two", b"b"), "-o", "out", "--", quirks, "plain", "@@")
    assert sorted(path.read_bytes() for path in (tmp_path / "out").iterdir()) == [b"a", b"b"]


@pytest.mark.parametrize("showmap", ["theirs", "ours"])
def test_cmin_agrees_with_afl_cmin(slime, build, quirks, tmp_path, showmap):
    write_seeds(tmp_path / "in", *(bytes([letter]) * size for letter in LETTERS for size in (1, 2)))
    slime("cmin", "-i", "in", "-o", "ours", "--", quirks, "plain", "@@")
    program = build(QUIRKS, "-O0", compiler="afl-clang-fast") if showmap == "theirs" else quirks
    if showmap == "ours":
        wrapper = tmp_path / "afl-showmap"
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.quote(str(slime.path))} showmap "$@"\n')
        wrapper.chmod(0o755)
    script = slime.adopt(require("afl-cmin"))  # it prefers the afl-showmap beside it
    run(script, "-i", "in", "-o", "theirs", "--", program, "plain", "@@", cwd=tmp_path,
        env={"AFL_ALLOW_TMP": "1", "AFL_SKIP_BIN_CHECK": "1"})
    ours, theirs = ({path.name for path in (tmp_path / name).iterdir()}
                    for name in ("ours", "theirs"))
    assert ours == theirs


def test_tmin_refuses_a_second_input(slime, quirks):
    done = slime("tmin", "-i", "a", "-i", "b", "-o", "c", "--", quirks, "plain", check=1)
    assert "one input" in done.stderr
