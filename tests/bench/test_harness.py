"""The benchmarks run from end to end. What they measure is not judged here."""
import sys

import pytest

from tests.support.commands import BUILD, ROOT, run


def bench(cache, *words):
    """The cells of each table row."""
    done = run(sys.executable, "-m", "bench", "--build", BUILD, "--cache", cache, "--seconds", 1,
               "--trials", 1, *words, cwd=ROOT, timeout=600)
    return [line[2:-2].split(" | ") for line in done.stdout.splitlines() if line.startswith("| ")]


@pytest.mark.wide
def test_a_stock_program_gets_its_row(stock, tmp_path):
    stock("jhead")
    header, _, cells = bench(tmp_path, "programs", "--only", "jhead")
    row = dict(zip(header, cells, strict=True))
    assert (row["Command"], row["Reset"]) == ("`jhead @@`", "in-place")
    assert int(row["Edges"].replace(",", "")) > 100 and float(row["Peak MiB"]) > 1


@pytest.mark.wide
def test_edges_are_listed_by_module(stock, tmp_path):
    stock("tar")
    header, _, cells = bench(tmp_path, "processes", "--only", "tar")
    row = dict(zip(header, cells, strict=True))
    edges = dict(part.rsplit(" ", 1) for part in row["Edges by module"].split("; "))
    assert int(edges["tar"].replace(",", "")) > 100


@pytest.mark.wide
def test_bugs_are_counted_by_replay(stock, tmp_path):
    stock("afl-fuzz")
    folder = tmp_path / "old/harness"
    (folder / "seeds").mkdir(parents=True)
    (folder / "seeds/seed").write_text("G")
    source = [ROOT / "tests/forkserver/programs/harness.c", "-DMAIN", "-O1"]
    run("clang", *source, "-o", folder / "plain")
    run("clang", *source, "-g", "-fsanitize=address", "-o", folder / "asan")
    run("afl-clang-fast", *source, "-o", folder / "fork")
    run("afl-clang-fast", *source, "-o", folder / "cmplog", env={"AFL_LLVM_CMPLOG": "1"})
    _, _, ours, theirs = bench(tmp_path, "bugs", "--old-releases", folder.parent, "--seconds", 5)
    assert (ours[1], ours[3]) == ("slime-pt", "2")  # the overflow and the use after free
    assert theirs[1] == "AFL++"
