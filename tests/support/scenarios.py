"""Runs a target on given inputs in three ways: by itself, by showmap and by the bare executor."""
import json
import re
from pathlib import Path

from tests.support.commands import BUILD, ROOT, run

PROGRAMS = ROOT / "tests/forkserver/programs"
TRACERS = ["soft", "pt-emulated"]
TIMEOUT_MS = 60000


def names(source):
    """The scenarios of a program that uses scenario.h."""
    return re.findall(r"^SCENARIO\((\w+)\)", (PROGRAMS / source).read_text(), re.M)


def write_inputs(directory, texts):
    """One file for each text, in a new folder where they sort in this order."""
    directory.mkdir()
    paths = [directory / f"{index:04}" for index in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_text(text)
    return paths


def plain(path, *command, **options):
    """Run the target by itself, on a file that it may change."""
    return run(*(str(word).replace("@@", str(path)) for word in command), check=None, **options)


def outcome(done):
    """What the executor must say of a run that ended as `done` did."""
    return ("crash", -done.returncode) if done.returncode < 0 else ("exit", done.returncode)


def read_edges(path):
    return {edge: int(count) for edge, _, count in
            (line.rpartition(" ") for line in Path(path).read_text().splitlines())}


def showmap(slime, path, *arguments, **options):
    """Run one input. The result has the target's output, and its `edges`."""
    out = slime.directory / "map"
    done = slime("showmap", "--addresses", "-t", TIMEOUT_MS, "-i", path, "-o", out, *arguments,
                 **{"check": None, "env": {"AFL_DEBUG_CHILD": "1"}} | options)
    assert done.returncode in (0, 2), done.stderr
    done.edges = read_edges(out)
    return done


def showmaps(slime, paths, *arguments, **options):
    """The edges of each input of write_inputs(), when they run one after another."""
    out = slime.directory / "maps"
    slime("showmap", "-q", "--addresses", "-t", TIMEOUT_MS, "-i", paths[0].parent, "-o", out,
          *arguments, **options)
    return [read_edges(out / path.name) for path in paths]


def replay(mode, paths, *command, reset="auto", timeout_ms=TIMEOUT_MS, **options):
    """Each input's result. `mode` is soft, comparisons, checks, or native as under PT."""
    done = run(BUILD / "bench/replay", mode, reset, 1, timeout_ms, *paths, "--", *command,
               **options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def outcomes(results):
    return [(result["outcome"], result["status"]) for result in results]


def assert_same_output(traced, native):
    """A tracer may cut a run short and repeat it, so compare what the last run printed."""
    earlier = max(len(traced.stdout) - len(native.stdout), 0)
    assert traced.stdout[earlier:] == native.stdout, traced.stderr
    assert native.stdout.startswith(traced.stdout[:min(earlier, len(native.stdout), 16)])


def assert_runs_as_plain(slime, mode, text, *command, **options):
    """Under a tracer, the output and whether it crashes; in native mode, the exact status of two
    runs in a row. Returns the edges, if there is a tracer."""
    path = slime.directory / "input"
    path.write_text(text)
    expected = plain(path, *command, cwd=slime.directory, **options)
    assert expected.returncode != 99, expected.stderr
    for left in slime.directory.glob("input*"):
        left.unlink()
    path.write_text(text)
    if mode in ("native", "soft"):
        results = replay(mode, [path, path], *command, cwd=slime.directory, **options)
        assert outcomes(results) == [outcome(expected)] * 2
    if mode == "native":
        return None
    done = showmap(slime, path, "--tracer", mode, "--", *command, **options)
    assert "FAILED" not in done.stderr
    assert_same_output(done, expected)
    assert done.returncode == (2 if expected.returncode < 0 else 0), done.stderr
    return done.edges
