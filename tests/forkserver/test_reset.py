"""Nothing that one run does is seen by the next."""
import random

import pytest

from bench import samples
from tests.support.commands import read_stats
from tests.support.scenarios import (PROGRAMS, TRACERS, names, outcomes, plain, replay, showmaps,
                                     write_inputs)

# What ordinary programs change, which must not cost a worker.
RESTORED = {
    "memory.c": "data zeros_read zeros_written written_by_kernel grown_stack heap raised_break "
                "new_mappings resized_mapping mapping_at_address unmapped protected shared_mapping "
                "large_shared_mapping opened_reservation opened_earlier_reservation",
    "state.c": "floating_point new_descriptors offset closed_descriptor replaced_descriptor "
               "closed_streams close_on_exec status_flags pipe_content pipe_ends event_counter "
               "open_file_content file_lock created_file created_tree removed_file "
               "working_directory creation_mask handlers mask signal_stack identity "
               "epoll_set own_objects real_among_virtual passed_descriptor null_flags timers "
               "process_name questions failures soft_limit closed_one_by_one closed_range "
               "locked_memory network_interfaces"}


@pytest.fixture(autouse=True)
def existing_file(tmp_path):
    (tmp_path / "existing").touch()


@pytest.mark.parametrize("source, name", [
    (source, name) for source in RESTORED for name in names(source)])
def test_state_is_restored_or_the_worker_replaced(build, tmp_path, source, name):
    program = build(PROGRAMS / source, "-O2")
    ending = "" if name == "thread_pointer" else " crash"
    paths = write_inputs(tmp_path / "inputs", [name, name, name + ending, name])
    expected = [("exit", 0), ("exit", 0), ("crash", 11) if ending else ("exit", 0), ("exit", 0)]
    for mode, reset in (("soft", "auto"), ("native", "auto"), ("native", "fork")):
        results = replay(mode, paths, program, "@@", reset=reset, cwd=tmp_path)
        assert outcomes(results) == expected, f"{mode}, --reset {reset}"
    assert (tmp_path / "existing").exists()
    assert plain(paths[0], program, "@@", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("mode", ["soft", "native"])
@pytest.mark.parametrize("source", RESTORED)
def test_ordinary_changes_keep_the_worker(build, tmp_path, mode, source):
    texts = RESTORED[source].split()
    paths = write_inputs(tmp_path / "inputs", [*texts, *texts, f"{texts[0]} crash", texts[0]])
    results = replay(mode, paths, build(PROGRAMS / source, "-O2"), "@@", cwd=tmp_path)
    replaced = [path.read_text() for path, this, following in zip(paths, results, results[1:])
                if following["workers"] > this["workers"]]
    assert replaced == []


@pytest.mark.wide
@pytest.mark.parametrize("mode", ["soft", "native"])
@pytest.mark.parametrize("source", ["memory.c", "state.c", "flow.c", "unusual.c", "input.c"])
def test_long_sequences_end_as_single_runs_do(build, tmp_path, mode, source):
    program = build(PROGRAMS / source, "-O2")
    alone = {path.read_text(): outcomes(replay(mode, [path], program, "@@", cwd=tmp_path))[0]
             for path in write_inputs(tmp_path / "each", names(source))}
    texts = random.Random(3).choices(list(alone), k=1000)
    results = replay(mode, write_inputs(tmp_path / "inputs", texts), program, "@@", cwd=tmp_path)
    assert [(index, text, found) for index, (text, found) in
            enumerate(zip(texts, outcomes(results))) if found != alone[text]] == []


def assert_same_as_fork(slime, tracer, paths, *command):
    forked, in_place = (showmaps(slime, paths, "--tracer", tracer, "--reset", reset, "--", *command)
                        for reset in ("fork", "auto"))
    assert len({frozenset(edges.items()) for edges in forked}) > 1
    for path, found, expected in zip(paths, in_place, forked):
        assert found == expected, f"{path.name}: {path.read_bytes()[:40]}"


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("source", ["memory.c", "state.c", "flow.c", "input.c"])
def test_shuffled_scenarios_equal_fork(slime, build, tmp_path, tracer, source):
    """Without those that leave something running, whose counts depend on timing."""
    texts = [name for name in names(source) if not name.endswith("left_running")] * 2
    random.Random(1).shuffle(texts)
    paths = write_inputs(tmp_path / "inputs", texts)
    assert_same_as_fork(slime, tracer, paths, build(PROGRAMS / source, "-O2"), "@@")


@pytest.mark.every(3)
@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("kind, line", [
    ("jpg", "jhead @@"), ("c", "cflow @@"), ("mp3", "mp3gain @@"), ("tiff", "tiffsplit @@"),
    ("elf", "readelf -a @@"), ("elf", "objdump -S @@"), ("jpg", "djpeg"), ("txt", "bzip2 @@")])
def test_damaged_samples_equal_fork(slime, stock, tmp_path, tracer, kind, line):
    rng = random.Random(2)
    paths = write_inputs(tmp_path / "inputs", [""] * 24)
    for path in paths:
        data = bytearray(samples.content(kind))
        for _ in range(rng.randrange(3)):
            data[rng.randrange(len(data))] ^= 1 << rng.randrange(3)
        path.write_bytes(data[:rng.choice([len(data), len(data), rng.randrange(len(data))])])
    name, *arguments = line.split()
    assert_same_as_fork(slime, tracer, paths, stock(name), *arguments)


@pytest.mark.parametrize("tracer", TRACERS)
def test_retained_memory_hides_no_fault(slime, build, tmp_path, tracer):
    seeds = write_inputs(tmp_path / "seeds", ["0"])
    slime("-i", seeds[0].parent, "-o", "out", "--tracer", tracer, "-s", 1, "-E", 100000, "--",
          build(PROGRAMS / "stale.c", "-O2"), "@@", env={"AFL_BENCH_UNTIL_CRASH": "1"})
    assert int(read_stats(tmp_path / "out/default")["saved_crashes"]) > 0


@pytest.mark.parametrize("mode", ["soft", "native"])
def test_addresses_do_not_depend_on_earlier_runs(build, tmp_path, mode):
    program = build(PROGRAMS / "addresses.c", "-O1")
    paths = write_inputs(tmp_path / "inputs", ["12", "21", "3", "123", "1", "1121", "321", "2"])
    forked, in_place = (outcomes(replay(mode, paths, program, "@@", reset=reset))
                        for reset in ("fork", "auto"))
    assert in_place == forked and len(set(forked)) > 4
