"""Plain runs of servers: how they are recognized, what they are told, and what they cannot do."""
import socket
from contextlib import closing

import pytest

from tests.forkserver.confined.box import on
from tests.servers.serving import WAYS, report_of, said, write_session
from tests.support.commands import run, wait_until

BOTH_KINDS = on("open-self", "open-user", "docker-self", "docker-user")


def is_refused(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.every(3)
@on("open-user", "docker-user")
@pytest.mark.parametrize("way", WAYS)
def test_messages_arrive_one_by_one_and_a_fault_is_a_crash(box, styles, way):
    session = write_session(box.directory / "session", b"a", b"BIG" * ("udp" not in way), b"ccc",
                            b"BOOM", b"never")
    report = report_of(box, session, box.slime.adopt(styles), *way.split())
    assert (report["kind"], report["stack"][0]["function"]) == ("segv-write", "fault")
    assert said(report)[0] == "first has 1 bytes" and said(report)[-1] == "next has 3 bytes"
    assert said(report, "client")[-1] == "BOOM"


@pytest.mark.every(3)
@BOTH_KINDS
def test_a_daemon_gives_up_its_privileges_and_harms_nothing(box, styles):
    server = box.slime.adopt(styles)
    (box.directory / "jail").mkdir()
    (box.directory / "jail/motd").write_text("inside")
    session = write_session(box.directory / "session", b"WHO", b"CAT /motd", b"CAT ../../motd",
                            b"CAT /etc/passwd", b"PEER")
    before = box.files()
    report = report_of(box, session, server, "fork", "tcp", "21", "detach", "drop")
    assert said(report) == ["user 65533, group 65533, in /, root is gone", "inside", "inside",
                            "no file", "127.0.0.1 at port 21, type 1"]
    assert box.files() == before


@pytest.mark.every(3)
@BOTH_KINDS
@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]])
def test_the_real_port_is_neither_needed_nor_reached(box, styles, flags):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken, \
            closing(socket.create_server(("127.0.0.1", 0))) as other:
        session = write_session(box.directory / "session", b"CALL %d" % other.getsockname()[1])
        report = report_of(box, session, box.slime.adopt(styles), "plain", "tcp",
                           taken.getsockname()[1], flags=["--no-heap-check", *flags])
        assert said(report) == ["Connection refused"]
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_the_client_is_real_with_namespaces(slime, styles, tmp_path, namespaces):
    session = write_session(tmp_path / "session", b"CAT /proc/net/sockstat")
    report = report_of(slime, session, styles, "plain", "tcp", "80")
    assert not report["conversation"]["emulated"] and "TCP: inuse 3" in said(report)[0]


def test_run_shows_the_conversation(slime, styles, tmp_path):
    session = write_session(tmp_path / "session", b"\x1b[2J\xff\r\n", b"BYE", b"never")
    assert slime("run", session, "--", styles, "plain", "tcp", "80").stdout.endswith(
        "  > \\x1b[2J\\xff\\r\\n\n  < first has 7 bytes\n  > BYE\n")


def test_port_chooses_among_several(slime, styles, tmp_path):
    session = write_session(tmp_path / "session", b"a")
    command = [styles, "plain", "udp", "53", "control"]
    done = slime("run", session, "--", *command)
    assert "listens on tcp:9999, udp:53; the input goes to tcp:9999" in done.stderr
    assert "< control" in done.stdout
    for port in ["53", "udp", "udp:53"]:
        report = report_of(slime, session, *command, flags=["--port", port, "--no-heap-check"])
        assert said(report) == ["first has 1 bytes"]
    refusal = slime("run", "--port", "tcp:53", session, "--", *command, check=1).stderr
    assert "does not wait for a client on tcp:53: it listens on tcp:9999, udp:53" in refusal


@on("open-user", "docker-user")
def test_a_unix_socket_keeps_the_name_that_an_argument_gives_it(box, styles):
    session = write_session(box.directory / "session", b"a")
    report = report_of(box, session, box.slime.adopt(styles), "plain", "unix", box.directory / "s")
    assert report["conversation"]["host"] == str(box.directory / "s")
    assert said(report) == ["first has 1 bytes"]


def test_a_port_that_begins_another_is_listed(slime, styles, tmp_path):
    session = write_session(tmp_path / "session", b"a")
    done = slime("run", session, "--", styles, "plain", "tcp", "99", "control")
    assert "listens on tcp:9999, tcp:99;" in done.stderr


@on("open-user", "docker-user")
@pytest.mark.parametrize("kind, answer", [("tcp", "sent sent"), ("udp", "sent unreachable")])
def test_an_address_to_send_to(box, styles, kind, answer):
    session = write_session(box.directory / "session", b"NAME")
    report = report_of(box, session, box.slime.adopt(styles), "plain", kind, 80)
    assert said(report)[-1].endswith(answer)


@pytest.mark.parametrize("words, cause", [
    (["--port", "70000"], "--port cannot be '70000'"), (["--port", "sctp:1"], "--port cannot be"),
    (["--port", "80", "-f", "file"], "leave out @@ and -f")])
def test_a_bad_port_is_explained(slime, styles, tmp_path, words, cause):
    session = write_session(tmp_path / "session", b"a")
    assert cause in slime("run", *words, session, "--", styles, "plain", "tcp", "80",
                          check=1).stderr


@pytest.mark.parametrize("command, words", [
    (["perl", "-MPOSIX", "-e", "pause"], "it is waiting for a signal"),
    (["perl", "-e", "pipe R, W; <R>"], "it is waiting for something to read from a pipe")])
def test_a_target_that_is_neither_says_what_it_waits_for(slime, stock, command, words):
    stock("perl")
    assert words in slime("-o", "out", "-E", 100, "--", *command, check=1).stderr


def test_a_server_that_fails_to_start_is_quoted(slime, styles):
    done = slime("-o", "out", "-E", 100, "--", styles, "plain", "tcp", "80", "drop", check=1)
    assert "never waits for a client: it exited with status 1 (it said: chroot: No" in done.stderr


def test_a_target_that_needs_another_server_is_told(slime, stock):
    stock("perl")
    script = "use IO::Socket; IO::Socket::INET->new('127.0.0.1:5432') or sleep"
    assert "It tried to connect to TCP port 5432, but" in slime(
        "-o", "out", "-E", 100, "--", "perl", "-e", script, check=1).stderr


@pytest.mark.every(3)
@pytest.mark.parametrize("way, message, status", [
    ("plain tcp", b"BOOM", 128 + 11), ("plain udp", b"BOOM", 128 + 11),
    ("pool unix", b"BOOM", 128 + 11), ("console tcp", b"BOOM", 128 + 11),
    ("fork tcp detach", b"BOOM", 128 + 11), ("fork tcp detach", b"fixed", 0)])
def test_the_report_replays_without_slime_pt(slime, styles, tmp_path, stock, way, message, status):
    stock("perl")
    style, kind, *traits = way.split()
    with closing(socket.create_server(("127.0.0.1", 0))) as spare:
        place = "it's $here" if kind == "unix" else spare.getsockname()[1]
    session = write_session(tmp_path / "session", b"BOOM")
    report = report_of(slime, session, styles, style, kind, place, *traits)
    write_session(session, message)
    run("bash", "-c", report["standalone"], check=status)
    if kind == "tcp":
        wait_until(lambda: is_refused(place), timeout=20)


@pytest.mark.wide
def test_a_silent_error_replays_under_valgrind(slime, styles, tmp_path, stock):
    stock("valgrind")
    session = write_session(tmp_path / "session", b"HEAP")
    report = report_of(slime, session, styles, "fork", "unix", "socket", flags=[])
    assert "Invalid write of size 1" in run("bash", "-c", report["standalone"], check=99).stderr
