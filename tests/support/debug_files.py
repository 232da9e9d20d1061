"""Moves a program's debugging information to where libdw looks for it."""
import re
from pathlib import Path

import pytest

from tests.support.commands import ROOT, run

LAYERS = "tests/props/programs/layers.c"


def line_of(source, words):
    """FILE:LINE of the one line of `source` that holds `words`."""
    lines = (ROOT / source).read_text().splitlines()
    number, = (number for number, line in enumerate(lines, 1) if words in line)
    return f"{ROOT / source}:{number}"


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def require_debug_file(module):
    """Skips the test unless a package has installed one for `module`."""
    number = build_id(module)
    if not Path(f"/usr/lib/debug/.build-id/{number[:2]}/{number[2:]}.debug").exists():
        pytest.skip(f"the debug file of {module} is not installed")


def split(program, directory, way):
    """A stripped copy of `program`, its debug file, and the environment in which that is found.
    `way` is "link", "hidden-link" or "debuginfod", which is served from a directory."""
    stripped = directory / program.name
    debug = {"link": directory / "separate.debug",
             "hidden-link": directory / ".debug/separate.debug",
             "debuginfod": directory / "server/buildid" / build_id(program) / "debuginfo"}[way]
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * ("link" in way), program,
        stripped)
    if way != "debuginfod":
        return stripped, debug, {}
    return stripped, debug, {"DEBUGINFOD_URLS": (directory / "server").as_uri(),
                             "DEBUGINFOD_CACHE_PATH": str(directory / "cache")}
