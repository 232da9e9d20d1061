"""Fuzzing servers, and the commands that go with it."""
import re
import shutil

import pytest

from bench.daemons import DAEMONS
from tests.forkserver.confined.box import on
from tests.servers.serving import WAYS, bugs, read_session, report_of, said, write_session
from tests.support.campaigns import figure, saved
from tests.support.commands import ROOT, read_stats


@pytest.fixture
def notes(build):
    return build("examples/notes.c", "-O1", "-g")


def edges(slime, session, *command, flags=(), check=0):
    return slime("showmap", "-q", "-o", "-", "-i", session, *flags, "--", *command,
                 check=check).stdout


def test_a_bug_behind_a_login_and_three_commands(slime, notes, tmp_path):
    slime("-i", ROOT / "examples/sessions", "-o", "out", "-s", 1, "-E", 3000000, "--until-crash",
          "--", notes, 2121)
    instance = tmp_path / "out/default"
    [bug] = bugs(instance)
    assert any(line.startswith("BOARD") for line in said(bug, "client")[-1].split("\\n"))
    slime("tmin", "-i", saved(instance, "crashes")[0], "-o", "least", "--", notes, 2121)
    commands = b"".join(read_session(tmp_path / "least")).split()
    assert commands == b"USER guest PASS secret NEW PIN BURN BOARD".split()
    assert all(read_session(path) for path in saved(instance))


@pytest.mark.every(7)
@on("open-self", "docker-user")
@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_serving_is_solved_and_repeats(box, styles, way):
    write_session(box.directory / "seeds/session", b"hello", b"there")
    instance = box.directory / "slime-out/default"
    box("-i", "seeds", "-t", 500, "-s", 1, "-E", 50000, "--no-heap-check", "--until-crash", "--",
        box.slime.adopt(styles), *way.split())
    assert [bug["stack"][0]["function"] for bug in bugs(instance)][:1] == ["fault"]
    stats = read_stats(instance)
    assert (stats["stability"], stats["mode"]) == ("100.00%", "usual")
    assert stats["reset"] == ("fork" if "dispatch" in way else "in-place")


@pytest.mark.parametrize("way", ["poll udp 53", "epoll tcp 80", "fork tcp 80"])
def test_the_tracers_and_kinds_of_reset_agree(slime, styles, tmp_path, way):
    session = write_session(tmp_path / "session", b"a", b"PEER", b"CALL 1", b"WHO")
    usual = edges(slime, session, styles, *way.split(), flags=["--tracer", "soft"])
    assert len(usual.splitlines()) > 10
    for flags in [["--tracer", "pt-emulated"], ["--reset", "fork"]]:
        assert edges(slime, session, styles, *way.split(), flags=flags) == usual


def test_a_program_for_each_connection_keeps_its_user_and_sockets(slime, styles, tmp_path):
    command = [styles, "fork", "tcp", 80, "exec", "drop"]
    messages = [b"USER", b"PEER", b"CALL 1"]
    edges(slime, write_session(tmp_path / "fine", *messages), *command)
    edges(slime, write_session(tmp_path / "bad", *messages, b"BOOM"), *command, check=2)


@pytest.mark.parametrize("kind", ["tcp", "udp"])
def test_a_crash_after_a_sleep_is_seen(slime, styles, tmp_path, kind):
    edges(slime, write_session(tmp_path / "session", b"SLOW"), styles, "plain", kind, 80, check=2)


@pytest.mark.wide
def test_heap_errors_and_hangs_are_found(slime, styles, tmp_path):
    for name in ["HEAP", "SPIN", "fine"]:
        write_session(tmp_path / "seeds" / name, b"a", name.encode())
    done = slime("-i", "seeds", "-o", "out", "-t", 200, "-E", 1, "--no-solver", "--", styles,
                 "epoll", "tcp", 80)
    assert re.search("not fuzzing .*SPIN: the target times out", done.stderr)
    report = report_of(slime, tmp_path / "seeds/HEAP", styles, "epoll", "tcp", 80, flags=[])
    assert report["heap_check"] and report["stack"][0]["function"] == "overflow"
    assert report_of(slime, tmp_path / "seeds/SPIN", styles, "epoll", "tcp", 80,
                     flags=["-t", 200])["outcome"] == "timeout"


def test_no_seeds_resuming_and_cmin(slime, notes, tmp_path):
    instance = tmp_path / "out/default"
    slime("-o", "out", "-E", 3000, "--", notes, 2121)
    found = figure(instance, "edges_found")
    assert any(b"USER guest" in path.read_bytes() for path in saved(instance))
    assert "resuming" in slime("-o", "out", "-E", 100, "--", notes, 2121).stderr
    assert figure(instance, "edges_found") >= found
    slime("cmin", "-i", instance / "queue", "-o", "few", "--", notes, 2121)
    assert 0 < len(list((tmp_path / "few").iterdir())) < len(saved(instance))


@pytest.mark.wide
@on("open-self", "docker-user")
@pytest.mark.parametrize("daemon", DAEMONS, ids=lambda daemon: daemon.name)
def test_debians_servers(box, daemon):
    program = shutil.which(daemon.name, path="/usr/sbin:/usr/bin") or pytest.skip("not installed")
    folder = box.top / "server"
    folder.mkdir()
    command = [program, *daemon.arguments(folder, 53)]
    for path in [folder, *folder.iterdir()] if box.slime.user else []:
        shutil.chown(path, box.slime.user, box.slime.user)
    seed = daemon.write_seed(box.directory)
    assert daemon.answer.decode() in "".join(said(report_of(box, seed, *command)))
    box("-i", seed.parent, "-V", 5, "--", *command)
    instance = box.directory / "slime-out/default"
    assert figure(instance, "stability") >= 99 and read_stats(instance)["mode"] == "usual"
    assert len(saved(instance)) > 5


def test_a_raw_seed_that_crashes_is_saved_once(slime, styles, tmp_path):
    write_session(tmp_path / "seeds/session", b"hello")
    (tmp_path / "seeds/raw").write_bytes(b"BOOM")
    for _ in range(2):
        slime("-i", "seeds", "-E", 1, "--no-solver", "--", styles, "plain", "tcp", 80)
    [crash] = saved(tmp_path / "slime-out/default", "crashes")
    assert read_session(crash) == [b"BOOM"]
