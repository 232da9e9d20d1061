"""What is a crash and what is none: last words, signal handlers and panics."""
import ctypes.util
import json
import re
import shutil

import pytest

from tests.support.commands import ROOT, require, run
from tests.support.reports import load_bugs, report_on, write_seeds

FOLDER = "tests/fuzz/crashing/"
GNU_C = ["-pthread", "-D_GNU_SOURCE"]
WRAPPER = ["sh", "-c", '"$0" 2>&-; exit 0']
# What the runtimes say when they end a program.
LAST_WORDS = """failed to allocate 9 bytes
memory allocation of 9 bytes failed
fatal error: runtime: out of memory
*** stack smashing detected ***: terminated
t: other.c:1: f: Assertion `0' failed.
free(): invalid pointer
thread 'main' panicked at other.rs:1:1:
panic: no

goroutine 1 [running]:
panic({0, 0})
\tother.go:1
SUMMARY: AddressSanitizer: out-of-memory
terminate called after throwing an instance of 'std::bad_alloc'
  what():  std::bad_alloc"""
FAULTS = {"write": "segv-write", "thread": "segv-write", "divide": "sigfpe", "bus": "segv-read",
          "illegal": "sigill", "trap": "sigtrap", "overflow": "stack-overflow", "abort": "abort",
          "assert": "assertion"}


@pytest.fixture
def examine(slime):
    return lambda text, *command: report_on(slime, text, *command, flags=["--no-heap-check"])


def bug_of(report):
    return report.get("kind"), report.get("id"), report.get("place")


@pytest.fixture(params=["g++ -O2 -s", "g++ -O2 -s -static", "clang++ -O1"])
def last_words(request, build):
    compiler, *flags = request.param.split()
    return build(FOLDER + "last_words.cc", "-pthread", "-fnon-call-exceptions", *flags,
                 compiler=compiler)


@pytest.mark.every(3)
def test_printed_text_changes_no_verdict(examine, last_words):
    for order, kind in {"a": "abort", "s": "assertion", "d": "double-free", "c": "abort",
                        "e": "uncaught-exception"}.items():
        silent = examine(order, last_words)
        assert silent.get("kind") == kind
        assert bug_of(examine(order + LAST_WORDS, last_words)) == bug_of(silent)


def test_an_uncaught_bad_alloc_is_a_limit(examine, last_words):
    assert [examine(order, last_words).get("limit") for order in "MQRT"] == ["memory"] * 4


@pytest.mark.parametrize("name, function", [("glib-2.0", "g_malloc"), ("glib-2.0", "g_malloc0"),
                                            ("c++abi", "_Znwm"), ("stdc++", "_Znwm")])
def test_a_library_that_runs_out_of_memory_is_a_limit(examine, build, name, function):
    library = ctypes.util.find_library(name) or pytest.skip(f"lib{name} is not installed")
    assert examine("", build(FOLDER + "borrowed.c"), library, function).get("limit") == "memory"


@pytest.mark.every(2)
@pytest.mark.parametrize("compiler", ["clang++", "g++"])
def test_only_the_sanitizer_speaks_for_it(examine, build, compiler):
    program = build(FOLDER + "last_words.cc", "-s", "-fsanitize=address", compiler=compiler)
    kinds = [examine(order + LAST_WORDS, program).get("kind") for order in "af"]
    assert kinds == ["abort", "double-free"]
    assert examine("M", program).get("limit") == "memory"


def test_a_sanitizer_is_known_without_symbols(examine, build):
    program = build(FOLDER + "faults.c", "-w", "-s", "-fsanitize=undefined", "-static-libubsan",
                    compiler="gcc")
    assert examine("overflows_int 5", program).get("kind") == "signed-integer-overflow"


@pytest.fixture(params=["clang -O2", "gcc -O2 -s -static", "musl-gcc -O2 -s"])
def handlers(request, build):
    compiler, *flags = request.param.split()
    return build(FOLDER + "handlers.c", *GNU_C, *flags, compiler=compiler)


@pytest.mark.every(3)
def test_a_handler_that_ends_the_program_hides_nothing(examine, handlers):
    for fault, kind in FAULTS.items():
        bare = examine(f"{fault} none", handlers)
        assert bare.get("kind") == kind
        others = ["exit", "abort", "raise", "fault", "kill", "terminate"]
        for reaction in ["succeed"] + (others if fault in ("write", "assert") else []):
            handled = examine(f"{fault} {reaction}", handlers)
            assert bug_of(handled) == bug_of(bare), (fault, reaction)
    wrapped = examine("write exit", *WRAPPER, handlers)
    assert bug_of(wrapped) == bug_of(examine("write none", handlers))
    assert wrapped["plain"] == "exited with status 1 in its handler of signal 11 (SIGSEGV)"


def test_a_survived_fault_is_no_crash(examine, handlers):
    for text in ["write mend", "thread mend", "write redirect", "write jump", "overflow jump",
                 "divide jump", "abort jump"]:
        assert examine(text, handlers).get("status") == 3, text
    assert examine("signal exit", handlers).get("status") == 1


def test_a_handler_may_be_left_with_its_signal_blocked(examine, build):
    assert examine("write jump_masked", build(FOLDER + "handlers.c", *GNU_C)).get("status") == 3
    program = build(FOLDER + "last_words.cc", "-pthread", "-fnon-call-exceptions", "-O2", "-s",
                    compiler="g++")
    assert examine("x", program).get("status") == 3


def rust(flags):
    return "rustc " + " ".join(f"-C {flag}" for flag in flags.split())


STRIPPED = rust("opt-level=3 strip=symbols")
ABORTING = rust("opt-level=3 strip=symbols panic=abort")
RARE_BUILDS = [rust("opt-level=0"), rust("opt-level=3 strip=symbols lto"),
               rust("opt-level=3 strip=symbols lto panic=abort"),
               rust("opt-level=3 strip=symbols target-feature=+crt-static relocation-model=static"),
               rust("prefer-dynamic rpath")]
RUST_BUILDS = [STRIPPED, ABORTING, *(pytest.param(x, marks=pytest.mark.wide) for x in RARE_BUILDS)]


def place_of(source, text):
    lines = (ROOT / FOLDER / source).read_text().splitlines()
    return rf"{source}:{next(i for i, line in enumerate(lines, 1) if text in line)}\b"


@pytest.mark.every(2)
@pytest.mark.parametrize("compiler", RUST_BUILDS)
def test_a_rust_panic_is_one_bug(examine, build, compiler):
    program = build(FOLDER + "panics.rs", compiler=compiler)
    reports = {orders: examine(orders, program) for orders in "abABvw"}
    assert {report.get("kind") for report in reports.values()} == {"panic"}
    assert len({reports[orders]["id"] for orders in "abvw"}) == 4
    assert reports["A"]["id"] != reports["B"]["id"]
    for orders in "bB":
        assert re.search(place_of("panics.rs", "cannot take"), reports[orders]["place"])
    for text in ["b " + LAST_WORDS, "pb " + LAST_WORDS, "hb", "Hb"]:
        assert bug_of(examine(text, program)) == bug_of(reports["b"]), text
    assert bug_of(examine("a", *WRAPPER, program)) == bug_of(reports["a"])
    assert examine("p! " + LAST_WORDS, program).get("kind") == "abort"
    assert examine("m", program).get("limit") == "memory"
    if "panic=abort" in compiler:
        return
    for orders in ["ca", "r"]:
        assert bug_of(examine(orders, program)) == bug_of(reports["a"]), orders
    for orders, status in {"c": 0, "j": 0, "x": 101, "X": 101, "cx": 101, "cX": 101,
                           "jX": 101}.items():
        assert examine(orders, program).get("status") == status, orders


def test_tmin_keeps_a_panic(user_slime, build):
    slime = user_slime
    (slime.directory / "input").write_text("..cb..a and more")
    program = slime.adopt(build(FOLDER + "panics.rs", compiler=STRIPPED))
    slime("tmin", "-i", "input", "-o", "small", "--", program)
    assert (slime.directory / "small").read_text() == "b"


@pytest.mark.wide
@pytest.mark.parametrize("compiler", ["go build -ldflags=-s",
                                      pytest.param("go build", marks=pytest.mark.wide)])
def test_a_go_panic_is_one_bug(examine, build, compiler):
    program = build(FOLDER + "panics.go", compiler=compiler)
    lines = {"a": "len(input)+5", "b": "cannot take", "n": "*nowhere = 2", "A": "go func"}
    for order, line in lines.items():
        report = examine(order, program)
        assert report.get("kind") == "panic"
        assert re.search(place_of("panics.go", line), report["place"])
        assert bug_of(examine(f"cp{order} {LAST_WORDS}", program)) == bug_of(report)
    assert [examine(orders, program).get("status") for orders in ["c", "cx"]] == [0, 2]
    assert examine("m", program).get("limit") == "memory"


def test_a_campaign_finds_panics_and_flushes_them(slime, examine, build):
    program = build(FOLDER + "panics.rs", compiler=STRIPPED)
    write_seeds(slime, "p", "a", "b")
    run(require("strace"), "-y", "-e", "trace=fsync,rename", "-e", "signal=none", "-o", "calls",
        slime.path, "-i", "seeds", "-E", 1, "--", program, cwd=slime.directory)
    bugs = {report["id"]: directory for directory, report in load_bugs(slime).items()}
    calls = (slime.directory / "calls").read_text()
    for order in "ab":
        folder = f"bugs/{bugs[examine(order, program)['id']].name}"
        for name in ["input", "report.txt", "report.json"]:
            assert re.search(rf'fsync\(.*{folder}/\.partial.*\nrename\(.*{folder}/{name}".*\n'
                             rf"fsync\(.*{folder}>", calls)
    assert re.search(r"fsync\(.*/bugs>", calls)
    assert not re.search(r"fsync\(.*/queue/\.partial", calls)


@pytest.mark.every(2)
@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_bug_keeps_the_id_of_older_rules(slime, build, rebuilt):
    """Unless its input now crashes elsewhere, which is another bug."""
    program = build(FOLDER + "handlers.c", *GNU_C, "-O2")
    write_seeds(slime, "x y", "divide none")
    words = ["--no-heap-check", "-E", 1, "--", program]
    slime("-i", "seeds", *words)
    (directory, report), = [x for x in load_bugs(slime).items() if x[1]["kind"] == "sigfpe"]
    old_id, new_id = "0123456789abcdef", report.pop("signature")
    report |= {"id": old_id, "minimized": False} | ({"place": "gone+0x1"} if rebuilt else {})
    (directory / "report.json").write_text(json.dumps(report))
    shutil.move(directory, directory.with_name(old_id))
    for padding in ["", " again"]:
        (slime.directory / "seeds/1").write_text("divide raise" + padding)
        slime("-i", "seeds", *words)
        found = {path.name: bug["id"] for path, bug in load_bugs(slime).items()
                 if bug["kind"] == "sigfpe"}
        assert found == {name: name for name in ([old_id, new_id] if rebuilt else [old_id])}


@pytest.mark.parametrize("source, flags, compiler, seeds", [
    ("panics.rs", [], STRIPPED, ["p", "x", "cx", "cX"]),
    ("handlers.c", GNU_C, "clang", ["x y", "write jump", "write jump_masked", "write redirect"])])
def test_a_false_alarm_is_not_kept(slime, build, source, flags, compiler, seeds):
    write_seeds(slime, *seeds)
    slime("-i", "seeds", "-E", 1, "--", build(FOLDER + source, *flags, compiler=compiler))
    out = slime.directory / "slime-out/default"
    # Trimming or the one mutant may come upon a real crash.
    assert not [*out.glob("crashes/*orig:*"), *out.glob("unconfirmed/*orig:*")]
    assert list(out.glob("queue/*orig:*"))
