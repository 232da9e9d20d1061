"""The translator's memory checks suspect each kind of bad access, and nothing in sound code."""
import pytest

from tests.support.scenarios import replay, write_inputs

HEAP = {
    "write": "overflow write", "read-before": "underflow read", "far": "overflow read",
    "early": "overflow write", "fields": "overflow read", "new": "overflow read",
    "freed": "freed read", "moved": "freed write", "double-free": "double-free write",
    "inner-free": "invalid-free write", "memcpy": "overflow write", "large": "overflow write",
    "strlen": "overflow read", "printf": "overflow read", "wide": "overflow write",
    "writev": "overflow read", "thread": "overflow write", "crash": "overflow write",
    "child": "overflow write", "exec": "overflow write",
}
STACK = {
    "stack-write": "stack write", "stack-read": "stack read", "stack-words": "stack read",
    "stack-strcpy": "stack write", "stack-kernel": "stack write", "main-frame": "stack read",
}
GLOBAL = {"global": "global write"}
SOUND = dict.fromkeys(["sound", "sound-frames", "sound-strings", "sound-heap"])
ALL = HEAP | STACK | GLOBAL | SOUND


def without(*names):
    return {name: suspect for name, suspect in ALL.items() if name not in names}


def wide(*values):
    return pytest.param(*values, marks=pytest.mark.wide)


# A static program that a run starts keeps its own allocator, and a stripped one always does.
@pytest.mark.every(3)
@pytest.mark.parametrize("compiler, flags, expected", [
    ("clang++", "-O2 -s -fstack-protector-all", without("global")),
    ("g++", "-O0 -fno-stack-protector", ALL),
    ("g++", "-O2 -static -fstack-protector-strong", without("exec")),
    ("g++", "-O2 -s -no-pie -static-libgcc -static-libstdc++", without("global")),
    wide("g++", "-O2 -static -s", without(*HEAP, "global")),
    wide("clang++", "-O0 -static-pie -fstack-protector-all", without("exec")),
    wide("g++", "-O2 -D_FORTIFY_SOURCE=2 -fno-omit-frame-pointer -no-pie", ALL),
    *(wide("g++", f"-O2 -Wl,--no-as-needed -l:lib{name}", ALL) for name in
      ("jemalloc.so.2", "tcmalloc_minimal.so.4", "mimalloc.so.2")),
], ids=lambda value: value if isinstance(value, str) else "")
def test_first_suspect_of_each_case(build, tmp_path, compiler, flags, expected):
    program = build("tests/soft/checked/accesses.cc", "-w", *flags.split(), compiler=compiler)
    # Twice, since no run may leave poison to the next.
    names = [*expected] * 2
    runs = replay("checks", write_inputs(tmp_path / "in", names), program, "@@")
    assert len(runs) == len(names)
    found = [(name, next(iter(run["suspects"]), None)) for name, run in zip(names, runs)]
    assert [(name, first) for name, first in found if first != expected[name]] == []
    assert {(run["outcome"], run["status"]) for name, run in zip(names, runs)
            if name in SOUND} == {("exit", 0)}


def test_checked_runs_are_reset_in_place(build, tmp_path):
    program = build("tests/soft/checked/accesses.cc", "-w", "-O0", "-fno-stack-protector",
                    compiler="g++")
    names = ["write", "sound", "stack-write", "freed", "crash", "sound"] * 5
    runs = replay("checks", write_inputs(tmp_path / "in", names), program, "@@")
    assert runs[-1]["workers"] == 1
