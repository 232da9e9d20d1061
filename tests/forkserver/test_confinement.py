"""What a target can and cannot do, under each kind of confinement, for root and other users."""
import json
import os
import pty
import select
import signal
import socket
from pathlib import Path

import pytest

from tests.support.commands import Slime, read_stats, run, start, wait_until

SOURCES = "tests/forkserver/confined/"
# What the system denies, and its version of Landlock.
SYSTEMS = {"open": ("nothing", 99), "docker": ("namespaces", 99), "ubuntu": ("mount", 4),
           "debian-docker": ("namespaces", 2)}
BOTH_KINDS = pytest.mark.parametrize("box", ["open-user", "ubuntu-self"], indirect=True)


class Box:
    """slime-pt on one system, as one user, in a directory of files that must not change."""

    def __init__(self, slime, system, build):
        denied, abi = SYSTEMS[system]
        self.deny = slime.adopt(build(SOURCES + "deny.c", "-lseccomp"))
        self.unruly = slime.adopt(build(SOURCES + "unruly.c", "-O1"))
        library = slime.adopt(build(SOURCES + "old_landlock.c", "-shared", "-fPIC"))
        self.top, self.directory = slime.directory, slime.directory / "my files"
        for folder in ["my files/deep/er", "home", "tmp"]:
            (self.top / folder).mkdir(parents=True)
        for name in ["kept", "doomed", "moved", "deep/er/file", "../home/dotfile"]:
            (self.directory / name).write_text("kept")
        (self.directory / "input").write_text("?")
        for path in self.top.rglob("*") if slime.user else []:
            os.chown(path, slime.user, slime.user)
        self.words = [denied, slime.path]
        self.env = {"HOME": str(self.top / "home"), "TMPDIR": str(self.top / "tmp"),
                    "LD_PRELOAD": str(library), "LANDLOCK_ABI": str(abi)}
        self.slime = Slime(self.deny, self.directory, slime.user)

    def __call__(self, *words, env=None, **options):
        return self.slime(*self.words, *words, env=self.env | (env or {}), **options)

    def shell(self, script, *arguments, flags=()):
        """The output of a script that must succeed as the target."""
        done = self("run", "--show-output", "--no-heap-check", *flags, "input", "--",
                    "sh", "-ec", script, "sh", *arguments)
        assert done.stdout.endswith("exited with status 0.\n"), done.stdout + done.stderr
        return done.stdout.rpartition("The target")[0]

    def order(self, letter, *arguments, timeout=50000, **options):
        (self.directory / "input").write_text(letter)
        done = self("run", "--json", "--no-heap-check", "-t", timeout, "input", "--", self.unruly,
                    "@@", *arguments, check=None, **options)
        return json.loads(done.stdout)

    def files(self):
        def describe(path):
            status = path.lstat()
            content = path.is_file() and (path.read_bytes(), status.st_mtime_ns)
            return status.st_mode, status.st_uid, content

        return {path: describe(path) for path in self.top.rglob("*")
                if "slime-out" not in path.parts}

    def targets(self):
        def runs_it(process):
            try:
                return (process / "cmdline").read_bytes().startswith(bytes(self.unruly))
            except OSError:
                return False

        return [process for process in Path("/proc").glob("[0-9]*") if runs_it(process)]


@pytest.fixture(params=[f"{system}-{user}" for system in SYSTEMS for user in ["self", "user"]])
def box(request, build):
    system, _, user = request.param.rpartition("-")
    box = Box(request.getfixturevalue("user_slime" if user == "user" else "slime"), system, build)
    with box.slime:
        probe = box("run", "input", "--", "true", check=None)
        if "cannot confine" in probe.stderr:
            pytest.skip("this kernel has no Landlock")
        yield box
    wait_until(lambda: not box.targets(), timeout=20)


def write_seeds(box, letters):
    seeds = box.directory / "seeds"
    seeds.mkdir()
    for letter in "?" + letters:
        (seeds / letter).write_text(letter)
    return seeds


def test_a_target_changes_files_and_the_real_ones_stay(box):
    before = box.files()
    assert box.shell("""
        cat kept "$PWD/kept" "$HOME/dotfile" "$1"; echo
        echo new > kept; echo more >> deep/er/file; rm doomed; mv moved deep/moved
        mkdir -p made/below; echo a > made/below/new; ln -s kept link; chmod 600 kept; touch kept
        echo b > "$2"; temporary=$(mktemp); echo c > "$temporary"; echo d > "$1.out"; rm "$1"
        echo e > "$HOME/new"; chmod 0 made/below
        cat kept deep/er/file deep/moved "$2" "$temporary" "$1.out" "$HOME/new"
        test ! -e doomed
        """, "@@", box.directory / "result") == "keptkeptkept?\nnew\nkeptmore\nkeptb\nc\nd\ne\n"
    assert box.files() == before


def test_files_that_it_finds_by_itself_are_safe_too(box):
    before = box.files()
    box.shell(f"""cd "{box.directory}"; set +e
        echo new > kept; truncate -s 0 doomed; chmod 777 moved; touch -d 2001-01-01 moved
        chown 1:1 moved; ln kept "$TMPDIR/link"; echo new > "$TMPDIR/link"
        rm -rf deep; mkdir made; true""")
    assert box.files() == before


def test_heap_errors_are_found(box, build):
    (box.directory / "input").write_text("read_past 13")
    program = box.slime.adopt(build("tests/fuzz/crashing/faults.c", "-O2", "-g"))
    assert "heap-buffer-overflow-read" in box("run", "input", "--", program, check=2).stdout


def test_it_gets_a_temporary_file(box):
    assert box.order("f")["status"] == 0


def test_the_file_of_dash_f_is_given_back(box):
    before = box.files()
    assert box.shell("cat kept", flags=["-f", "kept"]) == "?"
    for path in [box.directory / "kept", box.top / "home/absent"]:
        assert box.shell(f'cat "{path}"', flags=["-f", path]) == "?"
    assert box.files() == before


@pytest.mark.parametrize("box", ["docker-user"], indirect=True)
def test_launches_that_share_that_file_may_end_in_any_order(box):
    for text in "ab":
        (box.directory / text).write_text(text)
    before, path = box.files(), box.directory / "kept"
    fuzzers = []
    for text in "ab":
        fuzzers.append(box.slime.start(*box.words, "run", "-t", 50000, "-f", path, text,
                                       "--", "sleep", 60, env=box.env))
        wait_until(lambda: path.read_text() == text)
    for fuzzer in fuzzers:
        fuzzer.terminate()
        fuzzer.wait(60)
    assert box.files() == before


def test_it_signals_its_own_processes_only(box):
    options = {key: value for key, value in box.slime.options.items() if key != "cwd"}
    with start("sleep", 60, **options) as bystander:
        output = box.shell(f"kill {bystander.pid} || echo refused; sleep 60 & kill $!; echo own")
        assert output == "refused\nown\n" and bystander.poll() is None
        bystander.kill()


@pytest.mark.parametrize("letter, kind", [("t", socket.SOCK_STREAM), ("u", socket.SOCK_DGRAM)])
def test_it_cannot_reach_a_listener(box, letter, kind):
    with socket.socket(socket.AF_INET, kind) as listener:
        listener.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        port = listener.getsockname()[1]
        assert box.order(letter, port)["outcome"] == "exit"
        assert not select.select([listener], [], [], 0)[0]
        run(box.unruly, box.directory / "input", port)
        assert select.select([listener], [], [], 10)[0]


def test_each_run_of_a_campaign_starts_from_the_same_files(box):
    before = box.files()
    box("-E", 40, "--no-heap-check", "--", box.unruly, "@@", env={"MEDDLE": "1", "ORDERS": ""})
    instance = box.directory / "slime-out/default"
    stats = read_stats(instance)
    assert int(stats["execs_done"]) >= 40 and stats["total_crashes"] == "0"
    assert box.files() == before


@BOTH_KINDS
def test_the_output_directory_cannot_be_damaged(box):
    output = box.directory / "slime-out"
    script = f'cat "$1"; rm -rf "{output}"/* slime-out/*; echo x > "{output}/litter"'
    box("-E", 20, "--", "sh", "-c", script, "sh", "@@")
    assert not (output / "litter").exists() and list(output.glob("default/queue/id:000000*"))


@BOTH_KINDS
@pytest.mark.parametrize("letter", "lsoz")
def test_what_never_ends_times_out(box, letter):
    assert box.order(letter, timeout=100)["outcome"] == "timeout"


@BOTH_KINDS
@pytest.mark.parametrize("letter, limit", [
    ("d", "disk"), ("p", "processes"), pytest.param("n", "disk", marks=pytest.mark.wide),
    pytest.param("m", "memory", marks=pytest.mark.wide)])
def test_what_takes_too_much_is_stopped(box, letter, limit):
    report = box.order(letter)
    assert (report["outcome"], report["limit"]) == ("limit", limit)
    assert not box.targets() and not list((box.top / "tmp").iterdir())


@BOTH_KINDS
def test_reserved_memory_and_daemons_are_no_fault(box):
    assert box.order("r")["status"] == box.order("b")["status"] == 0
    assert not box.targets()


@BOTH_KINDS
def test_it_has_no_terminal_to_block_on(box):
    main, terminal = pty.openpty()
    with open(main), open(terminal) as stdin:
        box.slime.path, box.words = "setsid", ["-wc", box.deny, *box.words]
        assert box.order("y", stdin=stdin)["status"] == 4


@pytest.mark.parametrize("box", ["open-user"], indirect=True)
@pytest.mark.parametrize("letters, limits", [
    ("dp", {"disk", "processes"}),
    pytest.param("m", {"memory"}, marks=pytest.mark.wide),  # touching 2 GiB takes seconds
])
def test_a_campaign_files_runaways_apart_from_crashes_and_goes_on(box, letters, limits):
    box("-i", write_seeds(box, letters), "-t", 50000, "-E", 1, "--no-heap-check", "--",
        box.unruly, "@@", env={"ORDERS": letters})
    instance = box.directory / "slime-out/default"
    assert {path.name.split(",")[1] for path in instance.glob("limits/id:*")} == limits
    assert not list(instance.glob("crashes/id:*")) and list(instance.glob("queue/id:*"))


@BOTH_KINDS
def test_nothing_outlives_a_killed_fuzzer(box):
    (box.directory / "input").write_text("s")
    before = box.files()
    fuzzer = box.slime.start(*box.words, "run", "-t", 50000, "input", "--", box.unruly, "@@",
                             env=box.env)
    wait_until(box.targets)
    fuzzer.send_signal(signal.SIGKILL)
    wait_until(lambda: not box.targets() and not list((box.top / "tmp").iterdir()), timeout=20)
    assert box.files() == before


@pytest.mark.parametrize("box", ["docker-user"], indirect=True)
def test_without_any_confinement_it_takes_no_sandbox(box):
    box.words[0] = "namespaces,landlock"
    assert "--no-sandbox" in box("run", "input", "--", "true", check=1).stderr
    box("run", "--no-sandbox", "input", "--", "sh", "-c", "echo real >> kept")
    assert (box.directory / "kept").read_text() == "keptreal\n"
