"""Sanitizer builds are reset in place, and still report what they should."""
import os
import re

import pytest

from tests.support.scenarios import PROGRAMS, replay, write_inputs

KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


@pytest.mark.parametrize("mode", ["soft", "native"])
@pytest.mark.parametrize("compiler, sanitizer", [
    ("clang", "address"), ("gcc", "address"),
    pytest.param("clang", "memory", marks=pytest.mark.wide),
    pytest.param("clang", "thread", marks=pytest.mark.wide)])
def test_one_worker_serves_all_runs(build, tmp_path, mode, compiler, sanitizer):
    program = build(PROGRAMS / "sanitized.c", "-O1", f"-fsanitize={sanitizer}", compiler=compiler)
    texts = ["1", "5000", "70000", "900000", "1", "70000", "900000", "5000 freed", "5000"]
    results = replay(mode, write_inputs(tmp_path / "inputs", texts), program, "@@")
    assert [result["outcome"] for result in results] == ["exit"] * 7 + ["crash", "exit"]
    assert {result["status"] for result in results if result["outcome"] == "exit"} == {0}
    if KERNEL >= (6, 7):
        assert results[6]["workers"] == results[0]["workers"]
