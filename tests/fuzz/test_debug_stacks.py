"""Crash stacks take names, inlined frames and lines from debug files, and ids do not."""
import json
from pathlib import Path

import pytest

from tests.support.debug_files import LAYERS, line_of, require_debug_file, split

FLAGS = ["-O2", "-g", "-Wl,--build-id"]


def crash(slime, program, letter, env=None):
    (slime.directory / "input").write_text(letter)
    return json.loads(slime("run", "--json", "input", "--", program, check=2, env=env).stdout)


@pytest.mark.parametrize("way, compiler", [("link", "gcc"), ("hidden-link", "clang"),
                                           ("debuginfod", "gcc"), ("debuginfod", "clang")])
def test_a_stack_has_inlined_frames_and_lines(slime, build, tmp_path, way, compiler):
    stripped, _, env = split(build(LAYERS, *FLAGS, compiler=compiler), tmp_path, way)
    stack = crash(slime, stripped, "x", env)["stack"]
    assert [(frame["function"], frame["source"], "inlined" in frame) for frame in stack[:3]] == [
        ("innermost", line_of(LAYERS, "the fault"), True),
        ("middle", line_of(LAYERS, "the inner call"), True),
        ("outermost", line_of(LAYERS, "the outer call"), False)]
    assert stack[3]["function"] == "main"


@pytest.mark.every(3)
@pytest.mark.parametrize("flag", ["-pie", "-static", "-fno-asynchronous-unwind-tables"])
def test_ids_are_the_same_without_the_debug_file(slime, build, tmp_path, flag):
    stripped, debug, _ = split(build(LAYERS, *FLAGS, flag, compiler="gcc"), tmp_path, "link")
    named = [crash(slime, stripped, letter) for letter in "xa"]
    debug.unlink()
    bare = [crash(slime, stripped, letter) for letter in "xa"]
    assert "outermost" in str(named) and "outermost" not in str(bare)
    assert [report["id"] for report in named] == [report["id"] for report in bare]


def test_frames_of_libc_have_names_and_lines(slime, build):
    frame = crash(slime, build(LAYERS, *FLAGS), "a")["stack"][0]
    require_debug_file(frame["module"])
    assert Path(frame["module"]).name.startswith("libc.")
    assert "pthread_kill" in frame["function"] and "pthread_kill.c:" in frame["source"]
