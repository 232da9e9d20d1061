"""Uninitialized memory and leaks, in `run` and in campaigns."""
import pytest

from tests.support.reports import load_bugs, report_on, write_seeds

LEAKS = "tests/fuzz/targets/leaks.c"


@pytest.fixture
def unset(build):
    return build("tests/fuzz/targets/unset.c", "-O2", "-fno-ipa-cp", "-w", "-pthread",
                 compiler="gcc")


@pytest.fixture
def harness(build):
    return build(LEAKS, "-O0", "-shared", "-fPIC", name="leaks.so")


def functions(stack):
    return [frame.get("function") for frame in stack]


@pytest.mark.every(5)
@pytest.mark.parametrize("text, place, origin", [
    ("H", "heap_branch", ["checked_malloc", "make_header", "heap_branch"]),
    ("T", "heap_branch", ["checked_malloc", "make_header", "heap_branch", "in_thread"]),
    ("G", "grown", ["grown", "main"]),
    ("W", "written_out", ["written_out", "main"]),
    ("C", "copied", ["checked_malloc", "make_header", "copied"]),
    ("S", "stack_status", ["stack_status", "main"]),
    ("J", "stack_status", ["stack_status", "main"]),
    ("F", "large_frame", ["large_frame", "main"]),
    ("M", "main", ["main"]),
])
def test_unset_memory_has_its_place_and_origin(slime, unset, text, place, origin):
    report = report_on(slime, text, unset, "@@")
    assert report["kind"] == "uninitialized-memory"
    assert report["place_frame"]["function"] == place
    assert functions(report["allocation_stack"])[:len(origin)] == origin


@pytest.mark.parametrize("text", "pur")
def test_padding_slack_and_chance_are_no_errors(slime, unset, text):
    assert report_on(slime, text, unset, "@@")["outcome"] == "exit"


def test_unset_memory_in_a_static_program(slime, build):
    static = build("tests/fuzz/targets/unset.c", "-O0", "-w", "-static", "-pthread", compiler="gcc")
    report = report_on(slime, "H", static, "@@")
    assert (report["block"]["offset"], report["block"]["size"]) == (12, 16)


def test_a_campaign_reports_each_origin_once(slime, unset):
    write_seeds(slime, "B", "G", "p")
    slime("-E", 1, "-i", "seeds", "--no-check", "heap,stack,global", "--", unset, "@@")
    places = [bug["place_frame"]["function"] for bug in load_bugs(slime).values()]
    assert places.count("grown") == places.count("large_frame") == 1


def test_a_known_path_is_searched_too(slime, build):
    write_seeds(slime, "eight by")
    program = build("tests/fuzz/targets/short_fill.c", "-O0")
    slime("--until-crash", "-i", "seeds", "--", program, "@@", env={"AFL_DISABLE_TRIM": "1"})
    assert [bug["kind"] for bug in load_bugs(slime).values()] == ["uninitialized-memory"]


def test_a_stray_read_is_one_bug(slime, build):
    write_seeds(slime, "R")
    slime("-E", 1, "-i", "seeds", "--", build("tests/fuzz/targets/stray_read.c", "-O0"), "@@")
    assert [bug["kind"] for bug in load_bugs(slime).values()] == ["heap-buffer-overflow-read"]


def test_the_search_can_be_turned_off(slime, unset):
    flags = ["--no-check", "uninitialized"]
    assert report_on(slime, "H", unset, "@@", flags=flags)["outcome"] == "exit"


@pytest.mark.parametrize("text, caller, lost", [("L", "lose_list", "144 bytes in 3 blocks"),
                                                ("R", "lose_ring", "96 bytes in 2 blocks")])
def test_a_harness_leak_has_its_whole_stack(slime, harness, text, caller, lost):
    report = report_on(slime, text, harness)
    assert report["kind"] == "memory-leak" and lost in report["explanation"]
    assert functions(report["allocation_stack"])[:4] == [
        "checked_malloc", "make_node", caller, "LLVMFuzzerTestOneInput"]


@pytest.mark.parametrize("text", "cim")
def test_a_block_that_is_pointed_to_is_no_leak(slime, harness, text):
    assert report_on(slime, text, harness)["outcome"] == "exit"


def test_detect_leaks_turns_them_off(slime, harness):
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    assert report_on(slime, "L", harness, env=env)["outcome"] == "exit"
    assert report_on(slime, "L", harness, "-detect_leaks=0")["outcome"] == "exit"


@pytest.mark.parametrize("linking", [[], ["-static"]], ids=["dynamic", "static"])
def test_a_program_leaks_only_on_request(slime, build, linking):
    program = build(LEAKS, "-O0", "-DPROGRAM", *linking)
    assert report_on(slime, "L", program, "@@")["outcome"] == "exit"
    report = report_on(slime, "L", program, "@@", flags=["--leaks"])
    assert report["kind"] == "memory-leak" and "--leak-check=full" in report["standalone"]
    assert report_on(slime, "c", program, "@@", flags=["--leaks"])["outcome"] == "exit"


def test_a_campaign_says_when_it_cannot_see_leaks(slime, build):
    write_seeds(slime, "L")
    bare = build(LEAKS, "-O0", "-DPROGRAM", "-static", "-s")
    done = slime("-E", 1, "--leaks", "-i", "seeds", "--", bare, "@@")
    assert (done.stdout + done.stderr).count("not looking for leaks") == 1


def test_a_library_may_free_its_blocks_last(slime, build):
    library = build(LEAKS, "-O0", "-DLIBRARY", "-shared", "-fPIC", name="late.so")
    program = build(LEAKS, "-O0", "-DPROGRAM", "-Wl,--no-as-needed", library)
    assert report_on(slime, "x", program, "@@", flags=["--leaks"])["outcome"] == "exit"


def test_leak_sanitizer_judges_its_own_builds(slime, build):
    sanitized = build(LEAKS, "-O1", "-DSANITIZED", "-fsanitize=fuzzer,address")
    report = report_on(slime, "L", sanitized)
    assert report["kind"] == "memory-leak" and "LeakSanitizer" in report["explanation"]
    assert "lose_list" in functions(report["allocation_stack"])
    assert "valgrind" not in report["standalone"]
    assert report_on(slime, "c", sanitized)["outcome"] == "exit"


def test_a_campaign_reports_each_leak_once(slime, harness):
    write_seeds(slime, "L", "B", "c")
    slime("-E", 1, "-i", "seeds", "--", harness)
    stacks = [functions(bug["allocation_stack"]) for bug in load_bugs(slime).values()]
    assert sum("lose_list" in stack for stack in stacks) == 1
    assert sum("lose_text" in stack for stack in stacks) == 1


@pytest.mark.wide
@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                     "libmimalloc.so.2"])
def test_both_are_found_under_other_allocators(slime, build, library):
    flags = ["-O0", "-w", "-pthread", "-Wl,--no-as-needed", f"-l:{library}"]
    unset = build("tests/fuzz/targets/unset.c", *flags)
    assert report_on(slime, "G", unset, "@@")["kind"] == "uninitialized-memory"
    leaks = build(LEAKS, "-DPROGRAM", *flags)
    report = report_on(slime, "L", leaks, "@@", flags=["--leaks"])
    assert "lose_list" in functions(report["allocation_stack"])
    assert report_on(slime, "c", leaks, "@@", flags=["--leaks"])["outcome"] == "exit"


def test_checked_runs_turn_the_pools_off(slime, build):
    program = build("tests/fuzz/targets/pooled.c", "-O0")
    assert report_on(slime, "a", program, "@@")["kind"] == "heap-buffer-overflow-write"
