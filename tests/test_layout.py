"""The includes run one way: no circles among files, and the folders in the documented order."""
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support.commands import ROOT

ROWS = {"util": 0, "props": 1, "sched": 1, "forkserver": 2, "pt": 3, "soft": 3, "fuzz": 4,
        "tools": 5}
INCLUDES = [(path.relative_to(ROOT), Path(name))
            for folder in ROWS for path in (ROOT / folder).rglob("*.[chS]")
            for name in re.findall(r'^#include "(.*)"', path.read_text(), re.M)]


def test_folders_include_only_earlier_ones():
    assert len(INCLUDES) > 500
    assert [f"{user} includes {used}" for user, used in INCLUDES
            if user.parts[0] != used.parts[0] and ROWS[used.parts[0]] >= ROWS[user.parts[0]]] == []


@pytest.mark.parametrize("unit_of", [lambda path: path.with_suffix(""), lambda path: path.parent],
                         ids=["files", "rooms"])
def test_there_are_no_circles(unit_of):
    needs = defaultdict(set)
    for user, used in INCLUDES:
        if unit_of(user) != unit_of(used):
            needs[unit_of(user)].add(unit_of(used))
    graphlib.TopologicalSorter(needs).prepare()  # raises CycleError, which names one
