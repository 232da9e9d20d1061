"""`--tracer pt` on a real kernel, as an ordinary user. Run by `make test-kernel`."""
import functools
import json

import pytest

from tests.pt.kernel.guest import Guest
from tests.support.scenarios import PROGRAMS

FLOW = "flow @@"
LOADER = "loader /files/plugin1.so /files/plugin2.so @@"
LIMITS = "-t 60000"


@pytest.fixture(scope="module")
def machine(build, tmp_path_factory):
    files = [build(PROGRAMS / "flow.c", "-O2"), build(PROGRAMS / "loader.c", "-O2"),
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
    assert report["result"]["tracer"] == "pt", report
    assert report["intel_pt"]["address_filters"] == 2
    assert report["intel_pt"]["psb_periods"] == "3f"
    assert report["tracer_pt"]["edges_found"] == report["tracer_pt"]["edges_under_soft"] > 100
    assert report["tracer_pt"]["edges_differing"] == 0


def test_one_event_serves_reset_and_replaced_workers(guest):
    assert_exact(guest, ["calls", "switches", "assembly", "long_jumps", "signals", "signal_stack",
                         "crash_at_destination", "crash_at_nowhere", "crash_by_abort", "threads",
                         "children", "generated_code", "calls"])
    assert (guest.get("opened"), guest.get("ranges_set")) == (1, 1)


@pytest.mark.parametrize("filters", [0, 1, 2])
def test_filters_follow_libraries(guest, filters):
    guest.root(f"rmmod stand_in; insmod /files/stand_in.ko filters={filters}")
    assert_exact(guest, ["first", "other_address"], LOADER)
    assert guest.get("ranges_set") == filters


def test_a_kernel_that_refuses_the_filter(guest):
    guest.set(old_filters=1)
    assert_exact(guest, ["calls"])
    assert guest.get("ranges_set") == 0


@pytest.mark.parametrize("level", [-1, 0, 1])
def test_permissive_paranoid_levels(guest, level):
    guest.root(f"sysctl kernel.perf_event_paranoid={level}")
    one_run(guest, "pt")


@pytest.mark.parametrize("level", [3, 4])
def test_strict_paranoid_levels(guest, level):
    guest.root(f"sysctl kernel.perf_event_paranoid={level}")
    assert "sysctl kernel.perf_event_paranoid=2" in one_run(guest, "pt", check=1).stderr


def test_no_locked_memory(guest):
    guest.root("sysctl kernel.perf_event_mlock_kb=0")
    assert "ulimit -l" in one_run(guest, "pt", check=1, before="ulimit -l 0").stderr


def test_a_small_buffer_wraps(guest):
    guest.root("sysctl kernel.perf_event_mlock_kb=0")
    guest.set(padding=120)
    assert_exact(guest, ["calls", "assembly"] * 4, before="ulimit -l 100")
    assert guest.get("wraps") > 0
    assert guest.get("truncations") == 0


def test_a_full_buffer_grows(guest):
    guest.set(padding=4000)
    assert_exact(guest, ["exit_status", "switches", "calls"])
    assert guest.get("truncations") > 0


def test_a_full_buffer_that_cannot_grow_invents_nothing(guest):
    guest.root("sysctl kernel.perf_event_mlock_kb=0")
    guest.set(padding=200)
    texts = ["exit_status", "switches", "exit_status"]
    before, cut, after = showmaps(guest, "pt", texts, FLOW, before="ulimit -l 100")
    short, whole, _ = showmaps(guest, "soft", texts, FLOW)
    assert before == after == short
    assert cut and cut != whole and all(count <= whole[edge] for edge, count in cut.items())


@pytest.mark.parametrize("fault, words", [("mute", "empty trace"), ("lying", "edges wrong")])
def test_auto_passes_over_faulty_hardware(guest, fault, words):
    guest.set(**{fault: 1})
    notes = one_run(guest, "auto").stderr
    assert "using the software tracer" in notes and words in notes


def test_a_campaign_counts_its_losses(guest):
    guest.set(overflow=700)
    guest.user(f"mkdir in; printf calls > in/seed; slime-pt {LIMITS} -E 40 -i in -o out -- {FLOW}")
    lines = guest.user("cat out/default/fuzzer_stats").stdout.splitlines()
    stats = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    assert stats["tracer"] == "pt"
    assert int(stats["pt_losses"]) > 0
    assert guest.get("opened") == 1


def test_a_worker_for_each_input_with_a_choice_of_cpus(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.root(f"rmmod stand_in; echo 1 > {online} && insmod /files/stand_in.ko")
    assert_exact(guest, ["calls", "threads", "crash_by_division"], options="--reset fork")
    assert guest.get("opened") == 1
    guest.root(f"rmmod stand_in; echo 0 > {online}")
