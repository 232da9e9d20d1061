"""Memory errors on the plain binary: what is confirmed, and that one cause gives one report."""
import json
import shutil

import pytest

from tests.support.commands import read_stats, run
from tests.support.reports import load_bugs, report_on, write_seeds

SOURCE = "tests/fuzz/crashing/causes.c"
FLAGS = ["-w", "-O1", "-fno-stack-protector", "-U_FORTIFY_SOURCE", "-fno-builtin", "-lz"]
# More of the file, for the kernel to read.
PADDING = " " * 600
HEAP_ERRORS = {
    "read_before 1": "heap-buffer-overflow-read",
    "write_and_leave 24": "heap-buffer-overflow-write",
    "kernel_fills 500": "heap-buffer-overflow-write",
    "use_freed 1": "heap-use-after-free-read",
}


@pytest.fixture
def program(build):
    return build(SOURCE, *FLAGS, compiler="gcc")


@pytest.fixture
def errors(slime, program):
    def of(text, target=program, flags=()):
        report = report_on(slime, text + PADDING, target, "@@", flags=flags)
        return [report, *report.get("later", [])] if "kind" in report else []
    return of


def functions(stack):
    return [frame.get("function") for frame in stack]


def places(reports):
    return [(report["kind"], report["place_frame"]["function"]) for report in reports]


@pytest.mark.every(5)
@pytest.mark.parametrize("text, kind", [
    *HEAP_ERRORS.items(),
    ("write_and_leave -1", "heap-buffer-overflow-write"),
    ("kernel_fills 25", "heap-buffer-overflow-write"),
    ("kernel_scatters 100", "heap-buffer-overflow-write"),
    ("kernel_takes 30", "heap-buffer-overflow-read"),
    ("kernel_smashes 200", "stack-smash"),
    ("sum_frame 200", "stack-buffer-overflow-read"),
    ("fill_global 30", "global-buffer-overflow-write"),
    ("sum_globals 30000", "global-buffer-overflow-read"),
    ("follow_garbage 3", "heap-buffer-overflow-read"),
])
def test_an_error_is_one_report_at_its_first_bad_access(errors, text, kind):
    assert places(errors(text)) == [(kind, text.split()[0])]


def test_the_first_block_has_a_guard_page_before_it(slime, build, tmp_path):
    source = tmp_path / "first.c"
    source.write_text("#include <stdlib.h>\nint main(void) { return ((char *)malloc(8))[-1]; }")
    assert report_on(slime, "", build(source, "-w", "-O0"))["block"]["offset"] == -1


@pytest.mark.parametrize("start", ["hoard 30000", "need_alignment 5"])
def test_an_error_is_confirmed_where_not_all_blocks_can_be_guarded(errors, start):
    [report] = errors(f"{start} read_past 24")
    assert functions(report["allocation_stack"])[1:3] == ["make_name", "read_past"]


def test_accesses_up_to_the_last_byte_are_no_errors(errors):
    assert errors("read_past 23 kernel_fills 24 kernel_scatters 24 kernel_takes 24 sum_frame 16 "
                  "kernel_smashes 16 copy_smashes 16 fill_global 24 write_and_leave 23") == []


@pytest.mark.parametrize("flags", [
    ["-static"], ["-s", "-Wl,--no-as-needed", "-l:libjemalloc.so.2"]], ids=["static", "jemalloc"])
def test_other_allocators_are_displaced(errors, build, flags):
    target = build(SOURCE, *FLAGS, *flags, compiler="gcc")
    found = errors("read_before 1 kernel_fills 500 use_freed 1 write_and_leave 24", target)
    assert sorted(report["kind"] for report in found) == sorted(HEAP_ERRORS.values())
    assert errors("read_past 23", target) == []


def test_a_check_that_cannot_work_is_named_once(slime, build):
    target = build(SOURCE, *FLAGS, "-static", "-s", compiler="gcc")
    write_seeds(slime, "read_past 24", "read_past 25")
    for words in ["run", "seeds"], ["-i", "seeds", "-E", 1, "--no-solver"]:
        assert slime(*words, "--", target, "@@").stderr.count("no symbol names its malloc") == 1


def test_the_report_has_whole_stacks_of_the_block(slime, errors, program):
    [report] = errors("use_freed 1")
    assert functions(report["allocation_stack"])[:4] == [
        "checked_malloc", "make_name", "use_freed", "main"]
    assert functions(report["free_stack"])[:3] == ["drop_name", "use_freed", "main"]
    text = slime("run", "input", "--", program, "@@", check=2).stdout
    assert "make_name" in text.split("Allocated:")[1] and "drop_name" in text.split("Freed:")[1]


def test_the_report_names_the_frame_or_the_global(errors):
    [smash], [overflow] = errors("copy_smashes 3000"), errors("fill_global 30")
    assert smash["frame"]["of"]["function"] == "copy_smashes"
    assert functions(smash["stack"])[1:3] == ["copy_smashes", "main"]
    assert [overflow["global"][key] for key in ("name", "size", "offset")] == ["table", 24, 24]


@pytest.mark.every(3)
@pytest.mark.parametrize("texts", [
    [f"unpack {way}" for way in range(4)], [f"decode_name {way}" for way in range(3)],
    ["copy_smashes 40", "copy_smashes 3000"]], ids=["library", "loop", "frame"])
def test_one_overflow_is_one_bug_whichever_store_crosses_the_end(errors, texts):
    assert len({report["id"] for text in texts for report in errors(text)}) == 1


def test_a_wild_pointer_is_one_bug_wherever_it_is_handed_on(errors):
    first, second = (errors(f"peek_far {way}")[0] for way in range(2))
    assert first["id"] != second["id"] and first["alias"] == second["alias"]


def test_a_pipeline_hides_no_error_of_the_stack(slime, errors, program):
    text = "kernel_smashes 200"
    piped = report_on(slime, text + PADDING, "sh", "-c", '"$0" "$1" | cat', program, "@@")
    assert piped["id"] == errors(text)[0]["id"]


def test_distinct_bugs_stay_apart(errors):
    texts = [*(f"six {way}" for way in range(1, 7)), "decode_name 0", "decode_title 24"]
    reports = [errors(text)[0] for text in texts]
    signatures = [report[key] for report in reports for key in ("id", "alias") if key in report]
    assert len(set(signatures)) == len(signatures) >= len(texts)


def test_what_a_stale_pointer_leads_to_is_its_bug(errors):
    assert places(errors("drop_twice 8")) == [("heap-use-after-free-read", "drop_pair")]


@pytest.mark.parametrize("text", ["read_past 24 six 1 use_freed 1 null_write 1",
                                  "sum_frame 100 fill_global 40 null_write 1"])
def test_an_error_hides_no_later_one(errors, text):
    assert [function for _, function in places(errors(text))] == text.split()[::2]


def test_a_hang_hides_no_error_before_it(errors):
    assert places(errors("read_past 24 spin 1", flags=["-t", 300])) == [
        ("heap-buffer-overflow-read", "read_past"), ("hang", "spin")]


def test_each_check_can_be_turned_off(slime, errors):
    text = "sum_frame 100 fill_global 40 read_past 24"
    for name in "stack", "global", "heap":
        found = errors(text, flags=["--no-check", name])
        assert {report["check"] for report in found} == {"stack", "global", "heap"} - {name}
        assert f"--no-check {name} " in found[0]["command"]
    assert errors(text, flags=["--no-heap-check"]) == []
    assert "heap, stack" in slime("run", "--no-check", "hep", "input", "--", "true", check=1).stderr


def test_run_ignores_a_bug_by_its_id(slime, errors, program):
    first, second = (report["id"] for report in errors("read_past 24 null_write 1"))
    words = ["--json", "input", "--", program, "@@"]
    assert json.loads(slime("run", "--ignore", first, *words, check=2).stdout)["id"] == second
    assert json.loads(slime("run", "--ignore", f"{first},{second}", *words).stdout)["ignored"]
    assert "16 digits" in slime("run", "--ignore", "12", *words, check=1).stderr


def fuzz_once(slime, program, *flags, check=0):
    slime("-i", "seeds", "-E", 1, "--no-solver", "--fail-on-bug", *flags, "--", program, "@@",
          check=check)
    return list(load_bugs(slime).values())


def test_a_campaign_keeps_a_seed_with_an_error_and_can_ignore_that(slime, program):
    write_seeds(slime, "read_past 24")
    [bug] = fuzz_once(slime, program, check=2)
    assert int(read_stats(slime.directory / "slime-out/default")["corpus_count"]) >= 1
    fuzz_once(slime, program, "--ignore", bug["id"])
    shutil.rmtree(slime.directory / "slime-out")
    assert fuzz_once(slime, program, "--ignore", bug["id"]) == []
    assert not list(slime.directory.glob("slime-out/default/*/id*sig*"))


def test_a_function_with_its_own_block_has_one_bug_for_all_callers(slime, errors, program):
    assert errors("by_one_caller 24")[0]["id"] != errors("by_another 24")[0]["id"]
    write_seeds(slime, "by_one_caller 24", "by_another 24")
    bugs = fuzz_once(slime, program, check=2)
    assert places(bugs) == [("heap-buffer-overflow-read", "read_past")]


def test_a_bug_of_earlier_rules_is_not_found_anew(slime, program):
    """Without the checks, a smashed frame gets the ID that the first release gave it."""
    write_seeds(slime, "read_past 0", "copy_smashes 100")
    [old] = fuzz_once(slime, program, "--no-heap-check", check=2)
    [folder] = load_bugs(slime)
    del old["grouping"]
    (folder / "report.json").write_text(json.dumps(old))
    (slime.directory / "seeds/2").write_text("copy_smashes 3000")
    [now] = fuzz_once(slime, program, check=2)
    assert now["id"] == old["id"] != now["signature"] and now["state"] == "open"


def test_a_build_without_symbols_fixes_no_global(slime, program):
    write_seeds(slime, "fill_global 30")
    shutil.copy(program, slime.directory / "own")
    [bug] = fuzz_once(slime, "./own", check=2)
    assert "standalone" not in bug
    run("strip", slime.directory / "own")
    [bug] = fuzz_once(slime, "./own", check=2)
    assert "no symbol gives the size of table" in bug["now"]


@pytest.mark.every(2)
@pytest.mark.parametrize("text", ["use_freed 1", "sum_frame 100"])
def test_gdb_stops_at_an_error_after_one_that_is_ignored(slime, errors, program, text):
    first, _ = errors(f"read_past 40 {text}")
    done = slime("run", "--gdb", "--ignore", first["id"], "input", "--", program, "@@",
                 input="print/z $rax\nbacktrace 1\n", env={"DEBUGINFOD_URLS": ""})
    assert f" {text.split()[0]} (" in done.stdout.partition("(gdb) #0")[2].splitlines()[0]
    assert f"= {done.stdout.split(' rax ')[1].split()[0]}" in done.stdout
