"""Varied programs from Debian give the same output and status natively and translated."""
import shlex

import pytest

from tests.support.scenarios import assert_same_output, outcome, outcomes, plain, replay, showmap
from tests.support.stock import EVERYDAY, OTHERS, content, each_case

pytestmark = pytest.mark.wide


@each_case(EVERYDAY + OTHERS)
def test_same_output_and_status(slime, stock, tmp_path, data, line):
    name, *arguments = shlex.split(line)
    command = [stock(name), *arguments]
    seed, path = tmp_path / "seed", tmp_path / "input"
    seed.write_bytes(content(data))
    same_name = ["-f", path] if "@@" in line else []
    translated = showmap(slime, seed, "--tracer", "soft", *same_name, "--", *command, text=False)
    results = [replay(mode, [seed, seed], *command, cwd=tmp_path)
               for mode in ("soft", "native", "comparisons", "checks")]

    path.write_bytes(seed.read_bytes())
    with open(path if "@@" not in line else "/dev/null") as stdin:
        native = plain(path, *command, stdin=stdin, text=False, cwd=tmp_path)
    assert_same_output(translated, native)
    assert translated.edges
    assert [outcomes(each) for each in results] == [[outcome(native)] * 2] * 4
    assert [run["suspects"] for run in results[-1]] == [[], []]
