"""Under Landlock, changes to paths that are built into the target seem to work."""
import os
import shutil

import pytest

from tests.forkserver.confined.box import SOURCES, on
from tests.support.commands import read_stats, run

LANDLOCK = on("docker-self", "ubuntu-user", "debian-docker-user")


def lay_out(box):
    """A directory that the target knows only by itself. Only root can write "shut" and "fixed"."""
    place = box.top / "place"
    if place.exists():
        shutil.rmtree(place)
    for folder in ["sub", "shut"]:
        (place / folder).mkdir(parents=True)
    for name in ["old", "sub/old", "fixed"]:
        (place / name).write_text(name)
        (place / name).chmod(0o444 if name == "fixed" else 0o644)
    for name in ["old", "b", "sub"]:
        (place / f"to_{name}").symlink_to(name)
    (place / "shut").chmod(0o555)
    for path in [place, *place.rglob("*")] if box.slime.user else []:
        os.lchown(path, box.slime.user, box.slime.user)
    return place


def build_for(box, build, name):
    return box.slime.adopt(build(SOURCES + name, "-O1", f'-DPLACE="{lay_out(box)}"'))


@pytest.mark.every(3)
@LANDLOCK
@pytest.mark.parametrize("count", [60, pytest.param(200, marks=pytest.mark.wide)])
def test_random_calls_have_the_kernels_results_in_run_after_run(box, build, count):
    program = build_for(box, build, "built_in_paths.c")
    inputs = box.top / "inputs"
    inputs.mkdir()
    expected = []
    for number in range(count):
        (inputs / f"{number:05}").write_text(str(number))
        expected.append(run(program, inputs / f"{number:05}", **box.slime.options).stdout.split())
        lay_out(box)
    before = box.files()
    done = box("showmap", "-q", "-t", 60000, "-i", inputs, "-o", "slime-out", "--", program, "@@",
               env={"AFL_DEBUG_CHILD": "1"})
    found = {line.split()[0]: line.split() for line in done.stdout.splitlines()}
    for calls in expected:
        assert found[calls[0]] == calls
    assert box.files() == before


@pytest.mark.every(3)
@LANDLOCK
def test_a_script_and_its_children_share_the_changes(box):
    place = lay_out(box)
    before = box.files()
    assert box.shell(f"""cd {place}; echo more >> old; cat {place}/old
        mkdir -p {place}/made/below; mkdir -p {place}/made/below/that; cd made/below
        echo new > file; (cd ..; cat below/file); cat file ../../sub/old; echo; ls; /bin/pwd
        chmod 640 file; stat -c %a file; ln -s /dev/null quiet; echo lost > quiet
        mv file "$TMPDIR/file"; cd {place}; cat "$TMPDIR/file"; rm -r made sub
        test ! -e made; test ! -e sub/old
        """) == f"oldmore\nnew\nnew\nsub/old\nfile\nthat\n{place}/made/below\n640\nnew\n"
    assert box.files() == before


@on("ubuntu-user")
def test_children_that_end_do_not_interrupt_a_shells_calls(box):
    assert box.shell(f"""for i in $(seq 400); do true & true &
        test -e {lay_out(box)}/old; cd {box.top}; done; wait""", flags=["-t", 50000]) == ""


@LANDLOCK
def test_a_large_file_in_the_working_directory_can_be_written(box):
    large = box.directory / "large"
    large.write_bytes(bytes(5 << 20))
    large.chmod(0o666)
    assert box.shell("echo end >> large; tail -c 4 large") == "end\n"
    assert large.stat().st_size == 5 << 20


@pytest.mark.wide
@LANDLOCK
def test_a_campaign_finds_a_crash_behind_a_write(box, build):
    program = build_for(box, build, "logger.c")
    before = box.files()
    box("-s", 1, "-E", 600, "--no-heap-check", "--", program, "@@")
    instance = box.directory / "slime-out/default"
    assert int(read_stats(instance)["execs_done"]) >= 600
    assert {path.read_bytes()[:1] for path in instance.glob("crashes/id:*")} == {b"!"}
    assert box.files() == before


@pytest.mark.wide
@on("ubuntu-user")
def test_what_is_written_counts_against_the_disk_limit(box):
    script = f"cd {lay_out(box)}; head -c 300M /dev/zero > filler; sleep 60"
    done = box("run", "--json", "-t", 50000, "input", "--", "sh", "-c", script, check=None)
    assert '"disk"' in done.stdout and not (box.top / "place/filler").exists()
