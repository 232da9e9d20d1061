"""Random system calls have the results that the kernel would give, in run after run."""
import os
import shutil

import pytest

from tests.support.scenarios import PROGRAMS, outcomes, plain, replay, write_inputs

each_batch = pytest.mark.parametrize("numbers", [
    range(1500, 1700), pytest.param(range(5000), marks=pytest.mark.wide)], ids=["few", "many"])


def lay_out(directory):
    (directory / "sub").mkdir(parents=True)
    for name, text in (("old", "A file that is there at the start of each run.\n"), ("empty", "")):
        (directory / name).write_text(text)
        (directory / name).chmod(0o644)
    (directory / "to_old").symlink_to("old")
    (directory / "to_new").symlink_to("new")
    return directory


def by_number(output):
    return dict(line.split(":", 1) for line in output.splitlines())


@each_batch
def test_files(namespaces, slime, build, tmp_path, numbers):
    program = build(PROGRAMS / "file_calls.c", "-O1")
    paths = write_inputs(tmp_path / "inputs", [f"{number:<40}" for number in numbers])
    expected = []
    for path in paths:
        directory = lay_out(tmp_path / "plain")
        os.chmod(shutil.copy(path, directory / "sub/input"), 0o600)
        expected.append(plain(directory / "sub/input", program, "@@", cwd=directory))
        shutil.rmtree(directory)

    directory = lay_out(tmp_path / "work")
    done = slime("showmap", "-q", "-t", 60000, "-i", paths[0].parent, "-o", tmp_path / "maps",
                 "--", program, "@@", cwd=directory, env={"AFL_DEBUG_CHILD": "1"})
    found = by_number(done.stdout)
    for number, calls in by_number("".join(each.stdout for each in expected)).items():
        assert found[number].split() == calls.split(), f"input {number}"
    for mode in ("soft", "native"):
        assert outcomes(replay(mode, paths, program, "@@", cwd=directory)) == [
            ("exit", each.returncode) for each in expected]


@each_batch
@pytest.mark.parametrize("mode", ["soft", "native"])
def test_memory(build, tmp_path, mode, numbers):
    program = build(PROGRAMS / "memory_calls.c", "-O1")
    paths = write_inputs(tmp_path / "inputs", list(map(str, numbers)))
    assert [plain(path, program, "@@").returncode for path in paths[:20]] == [0] * 20
    results = replay(mode, paths, program, "@@")
    assert outcomes(results) == [("exit", 0)] * len(paths)
    assert results[-1]["workers"] < len(paths) / 2


@each_batch
@pytest.mark.parametrize("mode", ["soft", "native"])
def test_holes_in_mappings(build, tmp_path, mode, numbers):
    program = build(PROGRAMS / "holes.c", "-O1")
    paths = write_inputs(tmp_path / "inputs", [f"{number} ".ljust(8192, chr(65 + number % 26))
                                               for number in numbers])
    assert [plain(path, program, "@@").returncode for path in paths[:50]] == [0] * 50
    results = replay(mode, paths, program, "@@")
    assert outcomes(results) == [("exit", 0)] * len(paths)
    assert results[-1]["workers"] < len(paths) / 4
