"""Crashes that are slow, interrupted, unreadable or among the seeds are still found."""
import signal

import pytest

from tests.support.campaigns import await_true, figure, fuzz_until, saved, write_seeds
from tests.support.commands import wait_until

WAITING = ".waiting/crashes"


@pytest.fixture
def out(tmp_path):
    write_seeds(tmp_path / "in", b"0123")
    return tmp_path / "slime-out/default"


@pytest.mark.every(4)
@pytest.mark.parametrize("hangs, way, ms", [(1, "spin", 20), (1, "spin", 150), (12, "spin", 30),
                                            (3, "sleep", 30)])
def test_a_slow_crash_is_found_beside_hangs(slime, build, out, hangs, way, ms):
    program = build("tests/fuzz/targets/sluggish.c", "-O0")
    slime("-i", "in", "-V", 30, "--until-crash", "--no-solver", "--", program, hangs, way, ms, "@@")
    assert figure(out, "unique_bugs") == 1


@pytest.mark.every(2)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_crash_outlasts_a_stop_during_its_confirmation(slime, quirks, out, tmp_path, number):
    gate = tmp_path / "gate"
    words = ["-i", "in", "--no-sandbox", "--", quirks, "gated", "@@"]
    process = slime.start(*words, env={"QUIRK": str(gate)})
    await_true(process, lambda: saved(out, WAITING))
    # After one Ctrl-C the campaign tries once more, which a second ends.
    wait_until(lambda: process.send_signal(number) or process.poll() is not None)
    assert saved(out, WAITING)[0].read_bytes().startswith(b"X")
    assert not saved(out, "crashes")

    origin = saved(out, WAITING)[0].name.partition(",")[2]
    gate.touch()
    slime("-E", 1, "--no-solver", *words, env={"QUIRK": str(gate)})
    assert saved(out, "crashes")[0].name == f"id:000000,sig:11,{origin}"
    assert not saved(out, WAITING)


def test_a_waiting_crash_that_cannot_be_read_stays(slime, quirks, out, tmp_path):
    words = ["-i", "in", "-E", 1, "--no-solver", "--", quirks, "crash", "@@"]
    (out / WAITING).mkdir(parents=True)
    waiting = out / WAITING / "id:000000,src:000000,time:1,execs:2,op:havoc"
    waiting.symlink_to(tmp_path / "unmounted")
    assert waiting.name in slime(*words).stderr
    assert waiting.is_symlink()

    (tmp_path / "unmounted").write_bytes(b"X!")
    slime(*words)
    assert b"X!" in [path.read_bytes() for path in saved(out, "crashes")]
    assert not waiting.is_symlink()


def test_each_crashing_seed_is_saved_once(slime, quirks, out, tmp_path):
    crashing = [b"X1", b"X2", b"X3"]
    write_seeds(tmp_path / "in", b"a", *crashing)
    for _ in range(2):
        slime("-i", "in", "-E", 1, "--no-solver", "--", quirks, "crash", "@@")
        seeds = [path for path in saved(out, "crashes") if ",orig:" in path.name]
        assert [path.read_bytes() for path in seeds] == crashing


def test_an_empty_seed_that_crashes_is_saved(slime, quirks, out, tmp_path):
    write_seeds(tmp_path / "in", b"a", b"")
    slime("-i", "in", "-E", 1, "--", quirks, "variable", "@@", env={"QUIRK": ""})
    assert saved(out, "crashes")[0].name.endswith(",orig:seed1")


def test_a_seed_that_crashes_after_the_timeout_is_saved(slime, build, out, tmp_path):
    write_seeds(tmp_path / "in", b"000", b"00A")
    slime("-i", "in", "-t", 100, "-E", 1, "--no-solver", "--no-heap-check", "--",
          build("tests/fuzz/targets/sluggish.c", "-O0"), 1, "sleep", 400, "@@",
          env={"AFL_HANG_TMOUT": "60000"})
    assert saved(out, "crashes")[0].name.endswith(",orig:seed1")


def test_when_all_seeds_crash_the_error_says_where_the_bug_is(slime, quirks, out):
    done = slime("-i", "in", "--", quirks, "always-crash", "@@", check=1)
    assert "slime-out/default/bugs" in done.stderr.splitlines()[-1]
    assert len(list(out.glob("bugs/*/report.txt"))) == 1


def test_a_start_up_longer_than_the_timeout_hides_no_crash(slime, quirks, out, tmp_path):
    write_seeds(tmp_path / "in", b"a", b"X")
    fuzz_until(slime, lambda: figure(out, "unique_bugs"), "-i", "in", "-t", 100, "--no-solver",
               "--no-heap-check", "--", quirks, "late", "@@", env={"AFL_HANG_TMOUT": "100"})
    assert not saved(out, "unconfirmed")
