"""The user's file at the path of -f comes back, whatever ends the runs that use that path."""
import os
import random
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.forkserver.confined.box import on
from tests.support.campaigns import await_true, saved, write_seeds
from tests.support.commands import ROOT, wait_until


@pytest.mark.every(3)
def test_the_file_of_dash_f_is_given_back(box):
    before = box.files()
    assert box.shell("cat kept", flags=["-f", "kept"]) == "?"
    for path in [box.directory / "kept", box.top / "home/absent"]:
        assert box.shell(f'cat "{path}"', flags=["-f", path]) == "?"
    assert box.files() == before


@on("docker-user")
def test_launches_that_share_that_file_may_end_in_any_order(box):
    for text in "ab":
        (box.directory / text).write_text(text)
    before, path = box.files(), box.directory / "kept"
    fuzzers = []
    for text in "ab":
        fuzzers.append(box.slime.start(*box.words, "run", "-t", 50000, "-f", path, text,
                                       "--", "sleep", 60, env=box.env))
        wait_until(lambda: content(path) == text.encode())
    for fuzzer in fuzzers:
        fuzzer.terminate()
        fuzzer.wait(60)
    assert box.files() == before


def descendants(pid):
    children = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return children + [below for child in children for below in descendants(child)]


def kill_job(fuzzer):
    """Stops all of its processes first, so that none gets to clean up."""
    stopped = []
    while running := [pid for pid in [fuzzer.pid, *descendants(fuzzer.pid)] if pid not in stopped]:
        for pid in running:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        stopped += running
    for pid in reversed(stopped):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    fuzzer.wait()
    wait_until(lambda: not any(map(has_descriptors, stopped)))


def has_descriptors(pid):
    with suppress(OSError):
        return bool(os.listdir(f"/proc/{pid}/fd"))


def content(path):
    with suppress(FileNotFoundError):
        return path.read_bytes()


def start_run(box, path, text, *flags):
    (box.directory / "input").write_bytes(text)
    fuzzer = box.slime.start(*box.words, "run", "-t", 50000, *flags, "-f", path, "input", "--",
                             "sleep", 60, env=box.env)
    wait_until(lambda: content(path) == text)
    return fuzzer


def start_campaign(box, path, output):
    fuzzer = box.slime.start(*box.words, "-V", 60, "-o", output, "-f", path, "--",
                             "sh", "-c", f'cat "{path}"', env=box.env)
    wait_until(lambda: descendants(fuzzer.pid))
    return fuzzer


def identity(path):
    status = path.stat()
    return status.st_ino, status.st_mode, status.st_nlink, status.st_size, status.st_mtime_ns


@on("docker-user")
@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_kills_and_restarts_loses_it(box, seed):
    chance, path = random.Random(seed), box.directory / "kept"
    os.link(path, box.directory / "hard")
    path.chmod(0o440)
    (box.directory / "soft").symlink_to("kept")
    before = identity(path)
    for step in range(8):
        name = box.directory / chance.choice(["kept", "soft"])
        jobs = [start_run(box, name, b"%d %d" % (step, job), *chance.choice([[], ["--no-sandbox"]]))
                for job in range(chance.randrange(3))]
        if not jobs:
            jobs.append(start_campaign(box, name, box.directory / f"out{step}"))
        chance.shuffle(jobs)
        for job in jobs:
            if chance.random() < 0.3:
                job.terminate()
                job.wait(60)
            else:
                kill_job(job)
    box.shell("true", flags=["-f", path])
    assert path.read_text() == "kept" and identity(path) == before
    assert (box.directory / "soft").is_symlink() and not list(box.directory.glob(".*"))


@on("open-user", "docker-user")
def test_what_the_user_writes_there_after_a_kill_is_kept_too(box):
    path = box.directory / "kept"
    kill_job(start_run(box, path, b"mutant", "--no-sandbox"))
    path.write_text("by hand")
    shutil.rmtree(box.top / "tmp")  # as a reboot would
    box.shell("true", flags=["-f", "kept"])
    assert path.read_text() == "kept"
    assert (box.directory / "kept.found-after-kill.1").read_text() == "by hand"


@on("docker-self")
def test_it_may_be_huge_or_a_link_to_nothing(box):
    huge, link = box.directory / ("x" * 255), box.directory / "link"
    huge.touch()
    os.truncate(huge, 1 << 33)
    link.symlink_to("absent")
    before = identity(huge)
    for path in huge, link:
        assert box.shell(f'cat "{path}"', flags=["-f", path]) == "?"
    assert identity(huge) == before and link.is_symlink() and not link.exists()


@on("docker-user")
def test_one_that_cannot_be_renamed_is_copied(box):
    path = box.directory / "deep/er/file"
    path = path.rename(path.with_name(box.top.name))
    before = identity(path)
    path.parent.chmod(0o555)
    kill_job(start_run(box, path, b"mutant"))
    box.shell("true", flags=["-f", path])
    path.parent.chmod(0o755)
    assert path.read_text() == "kept" and identity(path) == before
    found, = Path(f"/var/tmp/slime-pt-{path.stat().st_uid}").glob(f"*{path.name}*")
    assert found.read_text() == "mutant"
    found.unlink()


@on("docker-user")
@pytest.mark.parametrize("loses_var_tmp", [True, False])
def test_a_campaign_has_a_spare_copy_of_such_a_file(box, loses_var_tmp):
    path, output = box.directory / "deep/er/file", box.directory / "out"
    path = path.rename(path.with_name(box.top.name))
    copies = Path(f"/var/tmp/slime-pt-{path.stat().st_uid}")
    path.parent.chmod(0o555)
    fuzzer = start_campaign(box, path, output)
    await_true(fuzzer, lambda: saved(output / "default"))
    kill_job(fuzzer)
    if loses_var_tmp:
        for copy in copies.glob(f"*{path.name}*"):
            copy.unlink()
        box("-E", 1, "-o", output, "-f", path, "--", "sh", "-c", f'cat "{path}"')
    else:
        box.shell("true", flags=["-f", path])
    path.parent.chmod(0o755)
    assert path.read_text() == "kept"
    assert not [*output.glob(".*original*"), *copies.glob(f".{path.name}*")]
    for found in copies.glob(f"{path.name}*"):
        found.unlink()


@on("docker-user")
def test_a_failure_to_put_it_back_is_told_at_once(box):
    path = box.directory / "deep/er/file"
    done = box("run", "--no-sandbox", "--no-heap-check", "-f", path, "input", "--",
               "chmod", "555", path.parent)
    aside, = path.parent.glob(".*")
    assert f"your file {path} is in {aside}" in done.stderr and aside.read_text() == "kept"


@on("open-self")
def test_a_worker_that_outlives_its_sandbox_does_not_write_to_it(box, build):
    path, out = box.directory / "kept", box.directory / "slime-out/default"
    program = build("tests/fuzz/rebuilt/main.c", ROOT / "tests/fuzz/rebuilt/logic.c",
                    "-DBUG=bug", "-DLETTER='O'")
    (box.directory / "foreign").mkdir()
    fuzzer = box.slime.start(*box.words, "-V", 60, "--no-sandbox", "--no-solver", "-F", "foreign",
                             "--no-heap-check", "-f", path, "--", "sh", "-c", '"$0" "$1"; exit',
                             program, path, env=box.env | {"AFL_SYNC_TIME": "0"})
    await_true(fuzzer, lambda: len(saved(out)) > 1)
    launched = descendants(fuzzer.pid)
    os.kill(launched[0], signal.SIGKILL)
    write_seeds(box.directory / "keys", b"Oopen sesame, now").rename(box.directory / "foreign")
    await_true(fuzzer, lambda: saved(out, "crashes") or saved(out, "unconfirmed"))
    fuzzer.send_signal(signal.SIGINT)
    fuzzer.wait(60)
    wait_until(lambda: not any(map(has_descriptors, launched)), timeout=10)
    box.shell("true", flags=["-f", path])
    assert path.read_text() == "kept"
