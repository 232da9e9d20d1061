"""No work is lost: stopping, killing and resuming."""
import os
import random
import re
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.support.campaigns import (LETTERS, QUIRKS, assert_no_gaps, await_true, figure,
                                     first_bytes, fuzz_until, saved, stop, write_seeds)
from tests.support.commands import ROOT, read_stats, run, wait_until


@pytest.fixture
def out(tmp_path):
    write_seeds(tmp_path / "in", b"0123")
    return tmp_path / "slime-out/default"


def test_the_same_command_resumes_with_what_was_learned(slime, quirks, out):
    words = ["-i", "in", "--", quirks, "crash", "@@"]
    fuzz_until(slime, lambda: figure(out, "slime_pulls") and saved(out, "crashes"), *words)
    before, names = read_stats(out), saved(out) + saved(out, "crashes")
    mutator = (out / ".state/mutator").read_bytes()
    done = slime("-E", 1, "--no-solver", *words)
    after = read_stats(out)
    assert "resuming" in done.stderr and "learns again" not in done.stderr
    assert saved(out) + saved(out, "crashes") == names
    for key in ("edges_found", "unique_bugs", "slime_pulls", "corpus_found"):
        assert after[key] == before[key]
    assert 0 < int(after["execs_done"]) - int(before["execs_done"]) < 1000
    resumed = (out / ".state/mutator").read_bytes()
    assert sum(a == b for a, b in zip(mutator, resumed, strict=True)) > 0.9 * len(mutator)


def test_damaged_learning_is_learned_again(slime, quirks, out):
    words = ["-i", "in", "-E", 1000, "--", quirks, "plain", "@@"]
    slime(*words)
    for name in ("scheduler", "mutator"):
        os.truncate(out / ".state" / name, 21)
    assert slime(*words).stderr.count("learns again") == 2


def processes_of(program):
    def runs_it(process):
        try:
            return os.readlink(process / "exe") == str(program)
        except OSError:
            return False

    return list(filter(runs_it, Path("/proc").glob("[0-9]*")))


def test_sigkill_at_any_moment(slime, stock, sample, out, tmp_path):
    program = shutil.copy(stock("jhead"), tmp_path)
    words = ["-i", sample("jpg"), "--", program, "@@"]
    rng = random.Random(1)
    for round_number in range(8):
        names = saved(out)
        process = slime.start(*["-j", 2] * (round_number == 7), *words)
        if round_number > 2:
            await_true(process, lambda: saved(out) != names)
        time.sleep(rng.uniform(0, 0.05))
        process.kill()
        process.wait()
        wait_until(lambda: not processes_of(program))
        assert_no_gaps(out)
        assert set(names) <= set(saved(out))
        assert all(path.stat().st_size for path in saved(out))
    slime("-E", 1, *words)
    assert figure(out, "corpus_count") == len(saved(out))
    assert not list(out.rglob(".partial*"))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_signals_stop_cleanly(slime, quirks, out, number, jobs):
    process = slime.start("-j", jobs, "-i", "in", "--", quirks, "plain", "@@",
                          preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))  # under nohup
    await_true(process, lambda: figure(out, "execs_done"))
    assert "To resume:" in stop(process, number)
    assert figure(out, "end_time") and figure(out, "corpus_count") == len(saved(out))


def test_a_directory_has_one_owner(slime, quirks, out):
    words = ["-i", "in", "--", quirks, "plain", "@@"]
    process = slime.start(*words)
    await_true(process, lambda: figure(out, "execs_done"))
    process.send_signal(signal.SIGSTOP)
    assert "-S NAME" in slime(*words, check=1).stderr
    assert figure(out, "fuzzer_pid") == process.pid
    process.send_signal(signal.SIGCONT)
    stop(process)


def test_a_rebuilt_target_is_measured_again(slime, build, quirks, out, tmp_path):
    write_seeds(tmp_path / "in", *(bytes([letter]) for letter in LETTERS + b"z"))
    edges = []
    for program in (quirks, build(QUIRKS, "-O0", "-DREBUILT")):
        shutil.copy(program, tmp_path / "target")
        slime("-i", "-" if edges else "in", "-E", 1, "--no-solver", "--", "./target", "plain", "@@")
        edges.append(figure(out, "edges_found"))
    assert edges[1] >= edges[0] + 2


def test_another_program_does_not_resume_by_accident(slime, quirks, stock):
    slime("-E", 1, "--", quirks, "plain", "@@")
    words = ["-E", 1, "--", stock("jhead"), "@@"]
    assert f"holds a campaign on {quirks}" in slime(*words, check=1).stderr
    assert f"those of {quirks}" in slime("-i", "-", *words).stderr


@pytest.mark.every(3)
@pytest.mark.parametrize("first, second, same", [
    ("a/t plain @@", "b/t plain @@", False),
    ("env a/t plain @@", "env b/t plain @@", False),
    ("sh -c 'a/t plain'", "sh -c 'b/t plain'", False),
    ("sh a/script", "sh b/script", False),
    ("a/t plain @@", "./b/../a/t exit @@", True),
    ("env A=1 a/t plain @@", "env A=2 a/t plain @@", True)])
def test_the_default_directory_belongs_to_one_program(slime, quirks, tmp_path, first, second, same):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        shutil.copy(quirks, tmp_path / folder / "t")
        (tmp_path / folder / "script").write_text(f"exec {folder}/t plain\n")
    words = ["-E", 1, "--no-solver", "--"]
    slime(*words, *shlex.split(first))
    done = slime(*words, *shlex.split(second), check=0 if same else 1)
    assert ("resuming" if same else f"holds a campaign on {first}") in done.stderr
    assert "resuming" in slime(*words, *shlex.split(first)).stderr


def test_the_line_for_resuming_keeps_the_variables(slime, quirks, out, tmp_path):
    write_seeds(tmp_path / "in", b"a", b"q")
    done = slime("-i", "in", "-E", 1, "--no-solver", "--", quirks, "variable", "@@",
                 env={"AFL_PRELOAD": "libm.so.6", "AFL_TARGET_ENV": "QUIRK=a B='$x y'"})
    line = re.search("To resume: +(.*)", done.stdout)[1]
    assert "AFL_PRELOAD=libm.so.6 " in line
    assert "in/seed0: the target crashes" in run("sh", "-c", line, cwd=tmp_path).stderr


def test_nothing_to_resume(slime, quirks):
    assert "has no queue" in slime("-i", "-", "--", quirks, "plain", "@@", check=1).stderr


@pytest.fixture
def version_1(tmp_path, quirks):
    """What the first version wrote for `slime-pt -V 5 -i in -- ./quirks crash @@`."""
    shutil.copytree(ROOT / "tests/fuzz/output-1", tmp_path / "slime-out")
    shutil.copy(quirks, tmp_path)
    return tmp_path / "slime-out/default"


def test_format_1_still_opens(slime, version_1):
    before, names = read_stats(version_1), saved(version_1)
    assert "1 unique bug" in slime("status", "slime-out").stdout
    slime("report", "slime-out")
    done = slime("-E", 1, "--", "./quirks", "crash", "@@")
    assert "resuming" in done.stderr
    assert saved(version_1)[:len(names)] == names
    assert first_bytes(version_1, "crashes") == set(b"X")
    assert figure(version_1, "execs_done") > int(before["execs_done"])
    assert figure(version_1, "unique_bugs") >= 1


def test_a_later_format_is_left_alone(slime, version_1):
    stats = version_1 / "fuzzer_stats"
    later = stats.read_text().replace("format_version    : 1", "format_version    : 999")
    stats.write_text(later)
    assert "newer slime-pt" in slime("--", "./quirks", "crash", "@@", check=1).stderr
    assert stats.read_text() == later


def test_an_instance_directory_is_not_taken_for_an_output(slime, quirks):
    target = ["-E", 1, "--", quirks, "plain", "@@"]
    slime(*target)
    assert "directory above" in slime("-o", "slime-out/default", *target, check=1).stderr
    assert not (slime.directory / "slime-out/default/default").exists()
