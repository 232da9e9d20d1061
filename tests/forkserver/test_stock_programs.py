"""Debian's programs keep the in-place reset, whichever C library this release has."""
import shlex

from tests.support.scenarios import outcomes, replay
from tests.support.stock import EVERYDAY, content, each_case


def test_there_are_enough():
    assert len({line.split()[0] for _, lines in EVERYDAY for line in lines}) >= 50


@each_case(EVERYDAY)
def test_one_worker_runs_them_all(stock, tmp_path, data, line):
    name, *arguments = shlex.split(line)
    seed = tmp_path / "seed"
    seed.write_bytes(content(data))
    results = replay("soft", [seed] * 3, stock(name), *arguments, cwd=tmp_path,
                     env={"LANG": "C.UTF-8"})
    assert [outcome for outcome, _ in outcomes(results)] == ["exit"] * 3
    assert len({result["checksum"] for result in results}) == 1
    assert results[-1]["workers"] == 1
