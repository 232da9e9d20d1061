"""With namespaces, a target reaches its own FIFOs and sockets, and no others."""
import os
import select
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.forkserver.confined.box import SOURCES, on
from tests.support.commands import run, wait_until

WAYS = ["fifo", "connect", "sendto", "sendmsg", "sendmmsg"]
WITH_SOCKETS = ["open-self", "open-user", "debian-user", "no-landlock-self", "no-landlock-user"]


@pytest.fixture
def reach(box, build, namespaces):
    return box.slime.adopt(build(SOURCES + "reach.c"))


@pytest.fixture
def outside():
    """A folder that gets no overlay, and that any user can reach."""
    places = [place for place in ["/run/lock", "/run"] if os.access(place, os.W_OK)]
    if not places:
        pytest.skip("there is no place for a folder outside /tmp")
    with tempfile.TemporaryDirectory(prefix="slime-test-", dir=places[0]) as name:
        os.chmod(name, 0o755)
        yield Path(name)


def listen(stack, way, path):
    """Makes an endpoint at `path`, and returns its descriptor."""
    if way == "fifo":
        os.mkfifo(path)
        fd = os.open(path, os.O_RDWR)
        stack.callback(os.close, fd)
    else:
        kind = socket.SOCK_STREAM if way == "connect" else socket.SOCK_DGRAM
        listener = stack.enter_context(socket.socket(socket.AF_UNIX, kind))
        listener.bind(str(path))
        if way == "connect":
            listener.listen()
        fd = listener.fileno()
    path.chmod(0o666)
    return fd


@on(*WITH_SOCKETS, "wsl-user")
def test_those_of_others_are_closed_even_if_made_after_the_start(box, reach, outside):
    script = f"""echo started; until test -e {outside}/ready; do sleep 0.02; done
        for way in {" ".join(WAYS)}; do
            ln -s {outside}/$way link-$way
            "$0" $way {outside}/$way; "$0" $way link-$way; (cd {outside}; "$0" $way $way)
        done"""
    fuzzer = box.slime.start(*box.words, "run", "--show-output", "--no-heap-check", "-t", 50000,
                             "input", "--", "sh", "-ec", script, reach, "@@", env=box.env)
    assert fuzzer.stdout.readline() == "started\n"
    with ExitStack() as stack:
        listeners = [listen(stack, way, outside / way) for way in WAYS]
        (outside / "ready").touch()
        assert fuzzer.stdout.read().startswith("EACCES\n" * 3 * len(WAYS))
        assert not select.select(listeners, [], [], 0)[0]
        for way in WAYS:
            run(reach, way, outside / way)
        wait_until(lambda: select.select(listeners, [], [], 0)[0] == listeners)


@on("open-self")
@pytest.mark.skipif(os.geteuid() != 0, reason="only root may write in /")
def test_so_are_those_below_a_root_directory_that_is_made_writable(box, reach, outside):
    with ExitStack() as stack:
        listen(stack, "fifo", outside / "fifo")
        assert box.shell(f'"$1" fifo {outside}/fifo', reach, flags=["-f", "/input"]) == "EACCES\n"


@on(*WITH_SOCKETS)
def test_its_own_work(box, reach):
    script = f"""for way in {" ".join(WAYS)}; do "$1" $way $way own; "$1" $way /tmp/own-$$-$way own
        done; "$1" queue /own; echo through a pipe > /dev/stdout | cat"""
    assert box.shell(script, reach) == "done\n" * (2 * len(WAYS) + 1) + "through a pipe\n"


@on("open-user", "debian-user", "wsl-user")
def test_the_ways_around_the_rules_are_closed(box, reach):
    assert box.shell('"$1" vsock; "$1" io_uring', reach) == "EAFNOSUPPORT\nENOSYS\n"
    if run(reach, "32-bit", check=None).stdout == "done\n":
        assert box.shell('"$1" 32-bit', reach) == "EACCES\n"


@on("debian-user", "no-landlock-user", "wsl-user")
def test_a_campaign_works_under_each_of_those_rules(box, namespaces):
    before = box.files()
    box("-E", 40, "--", box.unruly, "@@", env={"MEDDLE": "1", "ORDERS": ""})
    assert box.files() == before and not list(box.directory.glob("slime-out/*/crashes/id:*"))
