"""`--tracer pt` on a real kernel, as an ordinary user. Run by `make test-kernel`."""
import functools
import json

import pytest

from tests.pt.kernel.guest import Guest
from tests.pt.test_tracers import CHANGING
from tests.support.commands import ROOT
from tests.support.scenarios import PROGRAMS

FLOW = "flow @@"
LOADER = "loader /files/plugin1.so /files/plugin2.so @@"
LIMITS = "-t 60000"
EVENTS = 3  # the first, the self-check's small one, and the one that stays
WIDE = pytest.mark.wide


@pytest.fixture(scope="module")
def machine(build, tmp_path_factory):
    files = [build(PROGRAMS / "flow.c", "-O2"), build(PROGRAMS / "loader.c", "-O2"),
             build(CHANGING, "-O2"), build(CHANGING, "-O2", "-no-pie", name="changing-fixed"),
             build(ROOT / "examples/notes.c", "-O1"),
             build(ROOT / "tests/harness/programs/record.c", "-O1", "-shared", "-fPIC",
                   name="record.so"),
             *(build(PROGRAMS / "plugin.c", "-O2", "-shared", "-fPIC", f"-DSTEP={step}",
                     name=f"plugin{step}.so") for step in (1, 2))]
    guest = Guest(tmp_path_factory.mktemp("guest"), files)
    try:
        assert guest.read_line() == "ready"
        yield guest
    finally:
        guest.stop()


@pytest.fixture
def guest(machine):
    machine.root("rm -rf /tmp/work; rmmod stand_in; insmod /files/stand_in.ko && "
                 "sysctl kernel.perf_event_paranoid=2 kernel.perf_event_mlock_kb=516")
    return machine


@functools.cache
def expected(guest, texts, target):
    return showmaps(guest, "soft", texts, target)


def showmaps(guest, tracer, texts, target, options="", before=":"):
    """The edges of these inputs, run one after another."""
    writes = "".join(f"printf '{text}' > in/{index:03}; " for index, text in enumerate(texts))
    maps = guest.user(f"rm -rf in maps; mkdir in; {writes}{before}; slime-pt showmap -q "
                      f"--addresses --tracer {tracer} {LIMITS} {options} -i in -o maps "
                      f"-- {target} && for map in maps/*; do cat $map; echo; done").stdout
    maps = maps.split("\n\n")[:-1]
    assert len(maps) == len(texts)
    return [{edge: int(count) for edge, _, count in
             (line.rpartition(" ") for line in text.splitlines())} for text in maps]


def assert_exact(guest, texts, target=FLOW, **options):
    found = showmaps(guest, "pt", texts, target, **options)
    for text, edges, right in zip(texts, found, expected(guest, tuple(texts), target)):
        assert right and edges == right, text


def one_run(guest, tracer, check=0, before=":"):
    return guest.user(f"printf calls > input; {before}; slime-pt showmap --tracer {tracer} "
                      f"{LIMITS} -i input -o map -- {FLOW}", check)


def test_doctor(guest):
    report = json.loads(guest.user(f"slime-pt doctor --json {LIMITS}").stdout)
    assert report["tracer_pt"]["works"], report
    # The stand-in takes a trap for each instruction.
    assert report["result"]["tracer"] == "soft" and "us under Intel PT" in report["result"]["why"]
    assert report["intel_pt"]["address_filters"] == 2
    assert report["intel_pt"]["psb_periods"] == "3f"
    assert report["tracer_pt"]["edges_found"] == report["tracer_pt"]["edges_under_soft"] > 100
    assert report["tracer_pt"]["edges_differing"] == report["tracer_pt"]["runs_empty"] == 0


def test_one_event_serves_reset_and_replaced_workers(guest):
    assert_exact(guest, ["calls", "switches", "assembly", "long_jumps", "signals", "signal_stack",
                         "crash_at_destination", "crash_at_nowhere", "crash_by_abort", "threads",
                         "children", "generated_code", "calls"])
    assert (guest.get("opened"), guest.get("ranges_set")) == (EVENTS, 1)


@pytest.mark.parametrize("program", ["changing-fixed", pytest.param("changing", marks=WIDE)])
def test_other_code_at_the_targets_addresses(guest, program):
    """The guest's shell lies where a program that is not position-independent does."""
    assert_exact(guest, ["as_built", "adds_a_branch", "calls_system"], f"{program} @@")


def test_a_harness(guest):
    assert_exact(guest, ["Kabcd", "RRxR", "Pq", "Kabcd"], "/files/record.so")


def test_a_server(guest):
    login = "USER guest\\nPASS secret\\n"
    assert_exact(guest, [f"{login}NEW milk\\nSHOW\\n", "USER other\\n", login], "notes 2121")


@WIDE
@pytest.mark.parametrize("filters", [0, 1, 2])
def test_filters_follow_libraries(guest, filters):
    guest.root(f"rmmod stand_in; insmod /files/stand_in.ko filters={filters}")
    assert_exact(guest, ["first", "other_address"], LOADER)
    assert guest.get("ranges_set") == filters


@WIDE
def test_a_kernel_that_refuses_the_filter(guest):
    guest.set(old_filters=1)
    assert_exact(guest, ["calls"])
    assert guest.get("ranges_set") == 0


@WIDE
@pytest.mark.parametrize("level", [-1, 0, 1])
def test_permissive_paranoid_levels(guest, level):
    guest.root(f"sysctl kernel.perf_event_paranoid={level}")
    one_run(guest, "pt")


@pytest.mark.parametrize("level", [pytest.param(3, marks=WIDE), 4])
def test_strict_paranoid_levels(guest, level):
    guest.root(f"sysctl kernel.perf_event_paranoid={level}")
    assert "sysctl kernel.perf_event_paranoid=2" in one_run(guest, "pt", check=1).stderr


@WIDE
def test_no_locked_memory(guest):
    guest.root("sysctl kernel.perf_event_mlock_kb=0")
    assert "ulimit -l" in one_run(guest, "pt", check=1, before="ulimit -l 0").stderr


@WIDE
def test_a_small_buffer_wraps(guest):
    guest.root("sysctl kernel.perf_event_mlock_kb=0")
    guest.set(padding=40)  # one run then fits in the self-check's ring, which wraps once itself
    assert_exact(guest, ["calls", "assembly"] * 4, before="ulimit -l 100")
    assert guest.get("wraps") > 1 and guest.get("interrupts") > 0
    assert guest.get("truncations") == 0


def flood_the_second(guest, size):
    """Three inputs, of which the second alone meets a flood of padding, and their edges."""
    texts = ("exit_status", "switches", "exit_status")
    maps = expected(guest, texts, FLOW)
    guest.set(flood=size, spell=sum(maps[1].values()) * 2 // 3)
    return texts, maps


@WIDE
def test_a_full_buffer_grows(guest):
    texts, _ = flood_the_second(guest, 2 << 20)
    assert_exact(guest, texts)
    assert guest.get("truncations") > 0


@WIDE
def test_a_full_buffer_that_cannot_grow_invents_nothing_and_keeps_its_event(guest):
    guest.root("sysctl kernel.perf_event_mlock_kb=0")
    texts, (short, whole, _) = flood_the_second(guest, 1 << 20)
    maps = showmaps(guest, "pt", (*texts, *texts[1:]), FLOW, before="ulimit -l 100")
    assert maps[::2] == [short] * 3
    for cut in maps[1::2]:
        assert cut and cut != whole and all(count <= whole[edge] for edge, count in cut.items())
    assert guest.get("truncations") > 0
    assert guest.get("opened") <= EVENTS + 1  # the flood may make the self-check's ring grow


@pytest.mark.parametrize("fault, words", [("mute", "empty trace"),
                                          pytest.param("lying", "edges wrong", marks=WIDE)])
def test_auto_passes_over_faulty_hardware(guest, fault, words):
    guest.set(**{fault: 1})
    notes = one_run(guest, "auto").stderr
    assert "using the software tracer" in notes and words in notes


def test_the_check_looks_past_a_workers_first_run(guest):
    [first] = expected(guest, ("calls",), FLOW)
    guest.set(lying=1, spell=sum(first.values()))
    assert "edges wrong" in one_run(guest, "pt", check=1).stderr


def read_stats(guest):
    lines = guest.user("cat out/default/fuzzer_stats").stdout.splitlines()
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}


def campaign(guest, options, target=FLOW):
    guest.user(f"mkdir in; printf calls > in/seed; slime-pt {LIMITS} --no-heap-check {options} "
               f"-i in -o out -- {target}")
    return read_stats(guest)


@WIDE
def test_broadwell(guest):
    guest.root("rmmod stand_in; insmod /files/stand_in.ko broadwell=1 padding=8")
    assert_exact(guest, ["calls"])
    assert guest.get("interrupts") > 0 and guest.get("truncations") == 0


@pytest.mark.parametrize("broadwell", [0, pytest.param(1, marks=WIDE)])
def test_batches_lose_nothing(guest, broadwell):
    guest.root(f"rmmod stand_in; insmod /files/stand_in.ko broadwell={broadwell}")
    stats = campaign(guest, "--tracer pt -E 60", "/files/record.so")
    assert [stats[key] for key in ("tracer", "pt_losses", "pt_by_libipt")] == ["pt", "0", "0"]
    assert int(stats["corpus_count"]) > 1


@WIDE
def test_a_campaign_counts_its_losses(guest):
    guest.set(overflow=700, gap=200)
    stats = campaign(guest, "--tracer pt -E 40")
    assert stats["tracer"] == "pt"
    assert int(stats["pt_losses"]) > 0
    assert guest.get("opened") == EVENTS


@WIDE
def test_a_worker_that_is_moved_to_another_cpu(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.root(f"rmmod stand_in; echo 1 > {online} && insmod /files/stand_in.ko")
    move = ("until [ -e out/default/cmdline ]; do sleep 1; done; sleep 2; "
            "for pid in $(pidof flow); do taskset -p 2 $pid; done")
    guest.user(f"mkdir in; printf calls > in/seed; ({move}) & taskset 1 slime-pt {LIMITS} "
               f"--tracer pt --no-heap-check --no-solver -V 15 -i in -o out -- {FLOW}")
    stats = read_stats(guest)
    guest.root(f"rmmod stand_in; echo 0 > {online}")
    assert 0 < int(stats["pt_empty"]) < 4 < int(stats["execs_done"])


@WIDE
def test_a_worker_for_each_input_with_a_choice_of_cpus(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.root(f"rmmod stand_in; echo 1 > {online} && insmod /files/stand_in.ko")
    assert_exact(guest, ["calls", "threads", "crash_by_division"], options="--reset fork")
    assert guest.get("opened") == EVENTS
    guest.root(f"rmmod stand_in; echo 0 > {online}")
