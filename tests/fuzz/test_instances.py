"""Many instances: -j, -M, -S, -F and Slurm's tasks."""
import os

import pytest

from tests.support.campaigns import (LETTERS, await_true, figure, first_bytes, fuzz_until, saved,
                                     stop, write_seeds)

CPUS = sorted(os.sched_getaffinity(0))


def imported(instance):
    return [path for path in saved(instance) if ",sync:" in path.name]


def instances(root):
    return sorted(path.parent.name for path in root.glob("*/fuzzer_stats"))


def test_jobs_share_finds_and_take_a_cpu_each(slime, stock, sample, tmp_path):
    both = [tmp_path / "slime-out/default", tmp_path / "slime-out/default-2"]
    process = slime.start("-j", 2, "-i", sample("jpg"), "--", stock("jhead"), "@@")
    if "more than the CPUs" in process.stderr.readline():
        pytest.skip("this needs two CPUs")
    await_true(process, lambda: all(map(imported, both)))
    bound = [os.sched_getaffinity(int(figure(each, "fuzzer_pid"))) for each in both]
    stop(process)
    assert len(bound[0]) == len(bound[1]) == 1 and bound[0] != bound[1]


def test_jobs_count_a_bug_once(slime, quirks, tmp_path):
    done = slime("-j", 2, "-i", write_seeds(tmp_path / "in", b"a", b"X"), "-E", 2000,
                 "--fail-on-bug", "--", quirks, "crash", "@@", check=2)
    assert "Found 1 unique bug" in done.stdout
    assert done.stderr.count("the target crashes on it") == 1


def test_an_error_of_the_jobs_is_told_once(slime, quirks):
    assert slime("-j", 2, "--", quirks, "deaf", "@@", check=1).stderr.count("never reads") == 1


def test_taskset_is_never_overridden(slime, quirks, tmp_path):
    def confine():
        os.sched_setaffinity(0, CPUS[-1:])

    out = tmp_path / "slime-out/default"
    process = slime.start("-j", 2, "--", quirks, "plain", "@@", preexec_fn=confine)
    await_true(process, lambda: figure(out, "execs_done"))
    assert os.sched_getaffinity(int(figure(out, "fuzzer_pid"))) == set(CPUS[-1:])
    assert "so it runs 1" in stop(process)
    done = slime("-b", CPUS[-1] + 1, "--", quirks, "plain", "@@", preexec_fn=confine, check=1)
    assert "taskset" in done.stderr


def test_a_stopped_instance_is_read_once(slime, quirks, tmp_path):
    letters = write_seeds(tmp_path / "letters", *(bytes([letter]) for letter in LETTERS))
    slime("-S", "side", "-i", letters, "-E", 1, "--", quirks, "plain", "@@")
    side, main = tmp_path / "slime-out/side", tmp_path / "slime-out/main"
    words = ["-M", "main", "-i", write_seeds(tmp_path / "in", b"0"), "--", quirks, "plain", "@@"]
    slime(*words[:2], "-E", 1, *words[2:], env={"AFL_NO_SYNC": "1"})
    assert not imported(main)
    fuzz_until(slime, lambda: (main / ".synced/side").exists(), *words)
    assert first_bytes(main) >= set(LETTERS)
    assert int.from_bytes((main / ".synced/side").read_bytes(), "little") == len(saved(side))
    assert figure(main, "corpus_imported") == len(imported(main)) > 0
    assert not (main / "is_main_node").exists()


def test_a_foreign_corpus_is_followed(slime, quirks, tmp_path):
    out = tmp_path / "slime-out/default"
    process = slime.start("-G", 4, "-F", "other", "-i", write_seeds(tmp_path / "in", b"0"), "--",
                          quirks, "plain", "@@")
    await_true(process, lambda: figure(out, "execs_done"))
    write_seeds(tmp_path / "other", b"longer than any mutant")
    await_true(process, lambda: imported(out))
    stop(process)


@pytest.mark.parametrize("variables, flags, name", [
    ({"SLURM_PROCID": "3", "SLURM_NTASKS": "4", "SLURM_STEP_ID": "0"}, [], "task-3"),
    ({"SLURM_PROCID": "0", "SLURM_ARRAY_TASK_ID": "7"}, [], "task-7-0"),
    ({"SLURM_PROCID": "1", "SLURM_NTASKS": "4", "SLURM_STEP_ID": "0"}, ["-S", "mine"], "mine-1"),
    ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, ["-M", "mine"], "mine")])
def test_slurm_tasks_are_named_by_their_place(slime, quirks, tmp_path, variables, flags, name):
    for job in ("11", "12"):
        slime(*flags, "-E", 1, "--", quirks, "plain", "@@", env=variables | {"SLURM_JOB_ID": job})
    assert instances(tmp_path / "slime-out") == [name]
