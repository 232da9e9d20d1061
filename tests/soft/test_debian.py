"""Varied programs from Debian give the same output and status natively and translated."""
import shlex

import pytest

from tests.support.scenarios import assert_same_output, outcome, outcomes, plain, replay, showmap
from tests.support.stock import EVERYDAY, OTHERS, content, each_case

pytestmark = pytest.mark.wide

WALK_THEIR_STACKS = {"ruby", "guile", "node"}  # for their collectors and continuations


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
    suspects = {suspect.split()[0] for run in results[-1] for suspect in run["suspects"]}
    assert suspects <= ({"stack"} if name in WALK_THEIR_STACKS else set())
