"""Crashes and heap errors: their kinds, their grouping into bugs, and their reports."""
import functools
import re

import pytest

from bench.programs import PAPER
from bench.stock import OTHERS
from tests.support.commands import ROOT, read_stats, run, wait_until
from tests.support.reports import load_bugs, report_on, write_seeds

SOURCE = "tests/fuzz/crashing/faults.c"
CRASHES = {
    "null_read": "segv-read", "null_write": "segv-write", "wild_read": "segv-read",
    "wild_call": "segv-execute", "in_libc": "segv-read", "divide": "sigfpe", "trap": "sigill",
    "assert_one": "assertion", "assert_two": "assertion", "nested": "segv-write",
    "recurse": "stack-overflow", "recurse_alone": "stack-overflow", "smash": "stack-smash",
    "smash_by_copy": "stack-smash", "handled": "segv-write", "threaded": "segv-write",
}
HEAP_ERRORS = {
    "write_past": "heap-buffer-overflow-write", "write_past_leaked": "heap-buffer-overflow-write",
    "write_before": "heap-buffer-overflow-write", "copy_past": "heap-buffer-overflow-write",
    "read_past": "heap-buffer-overflow-read", "heap_handled": "heap-buffer-overflow-read",
    "read_freed": "heap-use-after-free-read", "write_moved": "heap-use-after-free-write",
    "free_twice": "double-free", "free_inside": "invalid-free", "free_static": "invalid-free",
}


@pytest.fixture
def program(build):
    return build(SOURCE, "-O2", "-g", "-fno-stack-protector")


@pytest.fixture
def examine(slime):
    return functools.partial(report_on, slime)


@pytest.mark.every(4)
@pytest.mark.parametrize("compiler, flags, faults", [
    ("clang", ["-O2", "-g", "-fno-stack-protector"], CRASHES | HEAP_ERRORS),
    ("gcc", ["-O2", "-s", "-fstack-protector-strong", "-U_FORTIFY_SOURCE"], CRASHES | HEAP_ERRORS),
    ("gcc", ["-O2", "-s", "-static", "-U_FORTIFY_SOURCE"], CRASHES),
    ("musl-gcc", ["-O2", "-s"], {name: (CRASHES | HEAP_ERRORS)[name] for name in [
        "assert_one", "assert_two", "in_libc", "recurse", "write_past", "free_twice"]}),
], ids=["symbols", "stripped", "static", "musl"])
def test_each_fault_is_one_bug_of_its_kind(examine, build, compiler, flags, faults):
    program = build(SOURCE, "-w", *flags, compiler=compiler)
    bugs = set()
    for name, kind in faults.items():
        reports = [examine(f"{name} {number}", program, "@@") for number in (1, 16)]
        assert [report.get("kind") for report in reports] == [kind, kind], name
        assert reports[0]["id"] == reports[1]["id"] not in bugs, name
        assert reports[0]["heap_check"] == (name in HEAP_ERRORS)
        bugs.add(reports[0]["id"])


def test_a_bad_index_is_one_bug_wherever_it_lands(examine, program):
    reports = [examine(f"bad_index {index}", program) for index in (10, 8192, 1 << 44)]
    assert len({report["kind"] for report in reports}) == 3
    assert len({report["id"] for report in reports}) == 1


@pytest.mark.every(5)
@pytest.mark.parametrize("text", ["recovers", "correct 13", "correct 40000",
                                  "needs_alignment 4", "loads_last_word 12"])
def test_correct_code_is_no_crash(examine, program, text):
    assert examine(text, program) == {"outcome": "exit", "status": 0,
                                      "plain": "exited with status 0"}


def test_the_report_has_all_its_parts(slime, examine, program):
    report = examine("write_past 13", program)
    line = (ROOT / SOURCE).read_text().splitlines().index("    block[n] = 0;") + 1
    assert report["stack"][0]["function"] == "write_past"
    assert re.search(rf"faults\.c:{line}$", report["stack"][0]["source"])
    assert report["instruction"].startswith("mov byte ptr")
    assert (report["block"]["size"], report["block"]["offset"]) == (13, 13)
    assert int(report["address"], 16) == int(report["block"]["address"], 16) + 13
    assert report["plain"] == "exited with status 0"
    text = slime("run", "input", "--", program, check=2).stdout
    for key in ["id", "kind", "place", "instruction", "address", "command"]:
        assert report[key] in text
    assert all(f" {name} 0x" in text for name in report["registers"]) and "main" in text
    slime("run", "--no-heap-check", "input", "--", program, check=0)


def test_what_the_target_prints_stays_text(slime, examine, program):
    assert examine("shouts", program)["stderr"] == ["\\x1b[2J<b>\\xff"]
    assert "\x1b" not in slime("run", "input", "--", program, check=2).stdout


def test_cpp(examine, build):
    program = build("tests/fuzz/crashing/objects.cc", "-O1", compiler="clang++")
    assert [examine(order, program).get("kind") for order in "udwt?"] == [
        "heap-use-after-free-read", "double-free", "heap-buffer-overflow-write",
        "uncaught-exception", None]
    assert examine("t", program)["place"].startswith("refuse(char const*) (objects+0x")
    assert examine("m", program)["limit"] == "memory"


@pytest.mark.every(2)
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_sanitizer_reports_are_crashes(examine, build, compiler):
    program = build(SOURCE, "-w", "-O1", "-s", "-fsanitize=address,undefined",
                    "-fno-sanitize=null,object-size", compiler=compiler)
    kinds = {"read_past": "heap-buffer-overflow", "write_past": "heap-buffer-overflow",
             "copy_past": "heap-buffer-overflow", "read_freed": "heap-use-after-free",
             "overflows_int": "signed-integer-overflow"}
    reports = {name: examine(f"{name} 5", program) for name in kinds}
    assert {name: report.get("kind") for name, report in reports.items()} == kinds
    assert len({report["id"] for report in reports.values()}) == len(kinds)
    assert examine("read_past 16", program)["id"] == reports["read_past"]["id"]
    assert examine("harmless", program)["outcome"] == "exit"


def test_a_wrapper_hides_nothing(examine, program):
    for text in ["null_write", "write_past 3", "read_past 3"]:
        wrapped = examine(text, "sh", "-c", '"$0" "$1" | cat; exit 0', program, "@@")
        assert wrapped["id"] == examine(text, program)["id"]


def test_the_command_can_be_pasted(slime, examine, program):
    odd = slime.directory / "it's $HOME `x`"
    odd.symlink_to(program)
    env = {"AFL_CRASH_EXITCODE": "7", "AFL_TARGET_ENV": "A='b \"c' D="}
    script = 'test "$A" = \'b "c\' && exec "$0" in.x'
    report = examine("exits 7", "sh", "-c", script, "./" + odd.name, env=env,
                     flags=["-f", "in.x", "-m", "500"])
    assert report["kind"] == "exit-code"
    assert report["id"] in run("sh", "-c", report["command"], cwd="/", check=2).stdout


def test_a_campaign_keeps_one_report_for_each_bug(user_slime, program):
    slime, program = user_slime, user_slime.adopt(program)
    write_seeds(slime, "harmless", "nested 1", "nested 5" + " padding" * 9, "nested 200")
    slime("-i", "seeds", "-E", 1, "--", program, "@@")
    (directory, report), = [(path, report) for path, report in load_bugs(slime).items()
                            if report["place"].startswith("nested ")]
    assert report["crashes"] >= 2
    again = run("sh", "-c", report["command"], check=2, **slime.options).stdout
    saved = (directory / "report.txt").read_text()
    assert again.partition("Stack:")[0] == saved.partition("Stack:")[0]
    assert re.findall(r"\w+\+0x\w+", again) == re.findall(r"\w+\+0x\w+", saved)


@pytest.mark.every(2)
@pytest.mark.parametrize("text", ["read_past 13", "null_read 0"])
def test_a_campaign_saves_and_minimizes_what_it_finds(slime, examine, program, text):
    write_seeds(slime, "harmless", text + " padding" * 20)
    wanted = examine(text, program)
    directory = slime.directory / "slime-out/default/bugs" / wanted["id"]
    fuzzer = slime.start("-i", "seeds", "--", program, "@@", text.split()[0])
    wait_until(lambda: load_bugs(slime).get(directory, {}).get("minimized"), timeout=90)
    fuzzer.terminate()
    assert fuzzer.wait(60) == 0
    assert len((directory / "input").read_bytes()) <= len(f"{text.split()[0]} {2**64}")
    assert wanted["id"] in slime("run", directory / "input", "--", program, check=2).stdout
    assert any(wanted["id"] in slime("run", path, "--", program, check=2).stdout
               for path in sorted(directory.parents[1].glob("crashes/id:*")))


def test_a_campaign_samples_paths_and_blames_no_correct_program(slime, build):
    slime.start("--", build("tests/fuzz/crashing/aligned.c", "-O1"))
    instance = slime.directory / "slime-out/default"

    def has_sampled():
        stats = read_stats(instance) if (instance / "fuzzer_stats").exists() else {}
        return int(stats.get("heap_checks", 0)) > len(list(instance.glob("queue/id:*"))) + 5

    wait_until(has_sampled)
    assert not load_bugs(slime)


@pytest.mark.parametrize("text, flags, expected", [
    ("  assert_one 12 and more", [], "assert_one"),
    pytest.param("\n\nread_freed 77 and more", [], "read_freed", marks=pytest.mark.wide),
    ("exits 3 and more", ["-x"], "exits 3"),
    ("recovers 1234 and more", ["-e"], "recovers"),
])
def test_tmin_keeps_what_matters(slime, program, text, flags, expected):
    (slime.directory / "input").write_text(text)
    slime("tmin", *flags, "-i", "input", "-o", "small", "--", program, "@@")
    assert (slime.directory / "small").read_text() == expected


def test_tmin_does_not_slip_into_another_bug(slime, program):
    script = 'read -r one two < "$1"; echo "${two:-$one}" | "$0"'
    (slime.directory / "input").write_text("divide null_read")
    slime("tmin", "-i", "input", "-o", "small", "--", "sh", "-c", script, program, "@@")
    assert (slime.directory / "small").read_text() == "null_read"


@pytest.mark.wide
def test_tmin_keeps_a_hang_only_when_asked(slime):
    (slime.directory / "input").write_text("azb")
    words = ["-t", 700, "-i", "input", "-o", "small", "--", "sh", "-c", "grep z && sleep 60"]
    assert "-H" in slime("tmin", *words, check=1).stderr
    slime("tmin", "-H", *words)
    assert (slime.directory / "small").read_text() == "z"


@pytest.mark.wide
@pytest.mark.parametrize("kind, line", PAPER + OTHERS)
def test_valgrind_agrees_with_any_heap_error_in_a_stock_program(slime, stock, sample, kind, line):
    name, *arguments = line.split()
    slime("-V", 10, "-i", sample(kind).parent, "--", stock(name), *arguments)
    assert int(read_stats(slime.directory / "slime-out/default")["heap_checks"]) > 0
    for directory, report in load_bugs(slime).items():
        if report["heap_check"]:
            # This run is not confined, and some programs replace their output file.
            files = {"@@": directory / "input", "/dev/null": slime.directory / "output"}
            words = [files.get(word, word) for word in arguments]
            done = run(stock("valgrind"), "-q", name, *words, cwd=slime.directory, check=None)
            assert re.search("Invalid (read|write|free)|unaddressable", done.stderr), report
