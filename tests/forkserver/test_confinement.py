"""What a target can and cannot do, under each kind of confinement, for root and other users."""
import pty
import select
import signal
import socket

import pytest

from tests.forkserver.confined.box import on
from tests.support.commands import read_stats, run, start, wait_until

BOTH_KINDS = on("open-user", "ubuntu-self")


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


@pytest.mark.every(4)
def test_files_that_it_finds_by_itself_are_safe_too(box):
    before = box.files()
    box.shell(f"""cd "{box.directory}"; set +e
        echo new > kept; truncate -s 0 doomed; chmod 777 moved; touch -d 2001-01-01 moved
        chown 1:1 moved; ln kept "$TMPDIR/link"; echo new > "$TMPDIR/link"
        rm -rf deep; mkdir made; true""")
    assert box.files() == before


@pytest.mark.every(4)
def test_heap_errors_are_found(box, build):
    (box.directory / "input").write_text("read_past 13")
    program = box.slime.adopt(build("tests/fuzz/crashing/faults.c", "-O2", "-g"))
    assert "heap-buffer-overflow-read" in box("run", "input", "--", program, check=2).stdout


@pytest.mark.every(4)
def test_it_gets_a_temporary_file(box):
    assert box.order("f")["status"] == 0


@BOTH_KINDS
def test_it_gets_the_socket_that_lists_network_interfaces(box):
    assert box.order("i")["status"] == 0


@pytest.fixture
def bystander(box):
    """The pid of a process of the target's user, which must outlive the test."""
    options = {key: value for key, value in box.slime.options.items() if key != "cwd"}
    with start("sleep", 600, **options) as process:
        yield process.pid
        survived = process.poll() is None
        process.kill()
    assert survived


@pytest.mark.every(3)
def test_it_signals_its_own_processes_only(box, bystander):
    output = box.shell(f"kill {bystander} || echo refused; sleep 60 & kill $!; echo own")
    assert output == "refused\nown\n"


@pytest.mark.every(3)
@on("wsl-docker-self", "wsl-docker-user", "new-wsl-docker-user")
def test_landlock_works_under_another_seccomp_listener(box, bystander):
    before = box.files()
    script = f"""kill {bystander} || echo refused; kill -s TERM -- -{bystander} || echo refused
        echo new > kept; (echo new > "{box.directory}/kept") || echo refused"""
    assert box.shell(script) == "refused\n" * 3
    assert box.files() == before

    box("-i", write_seeds(box, "abk"), "-t", 50000, "-E", 1, "--no-heap-check", "--", "sh", "-c",
        '"$@"; exit', "sh", box.unruly, "@@", bystander, env={"ORDERS": "abk"})
    instance = box.directory / "slime-out/default"
    assert [path.read_text() for path in instance.glob("crashes/id:*sig:06*")] == ["a"]
    # The run of "b" ends only when the agent has killed the daemons that it leaves.
    assert {"b", "k"} <= {path.read_text() for path in instance.glob("queue/id:*orig:*")}


@pytest.mark.every(3)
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


@pytest.mark.every(3)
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


@pytest.mark.every(3)
@BOTH_KINDS
@pytest.mark.parametrize("letter", "olsz")
def test_what_never_ends_times_out(box, letter):
    assert box.order(letter, timeout=100)["outcome"] == "timeout"


@pytest.mark.every(4)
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


@pytest.mark.wide
@on("open-user")
@pytest.mark.parametrize("letters, limits", [
    ("dp", {"disk", "processes"}),
    ("m", {"memory"}),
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


@on("docker-user")
def test_without_any_confinement_it_takes_no_sandbox(box):
    box.words[0] = "namespaces,landlock"
    assert "--no-sandbox" in box("run", "input", "--", "true", check=1).stderr
    box("run", "--no-sandbox", "input", "--", "sh", "-c", "echo real >> kept")
    assert (box.directory / "kept").read_text() == "keptreal\n"
