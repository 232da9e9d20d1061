"""A target that cannot run gets a message with the cause and the cure."""
import re
import struct
from pathlib import Path

import pytest

from tests.support.commands import run

PROGRAM = Path("/bin/true").read_bytes()


@pytest.mark.parametrize("name, content, mode, words", [
    ("./absent", None, 0, ["does not exist", "check the path"]),
    ("absent", None, 0, ["not found on PATH", "install it"]),
    ("here", PROGRAM, 0o755, ["not found on PATH", "./here"]),
    ("./target -v @@", None, 0, ["leave out the quotes"]),
    ("PATH=/opt", None, 0, ["variable", "env"]),
    ("./", None, 0, ["directory"]),
    ("./plain", PROGRAM, 0o644, ["not executable", "chmod +x"]),
    ("./empty", b"", 0o755, ["x86-64"]),
    ("./windows", b"MZ\x90" + bytes(200), 0o755, ["x86-64"]),
    ("./arm", PROGRAM[:18] + struct.pack("<H", 183) + PROGRAM[20:], 0o755, ["x86-64"]),
    ("./32-bit", PROGRAM[:4] + b"\1" + PROGRAM[5:18] + b"\3" + PROGRAM[19:], 0o755, ["x86-64"]),
    ("./cut", PROGRAM[:100], 0o755, ["./cut"]),
    ("./foreign", PROGRAM.replace(b"/ld-linux", b"/ld-other"), 0o755, ["ld-other", "install"]),
    ("./script", b"#!/no/shell\n", 0o755, ["/no/shell", "install it"]),
    ("./crlf", b"#!/bin/sh\r\ntrue\r\n", 0o755, ["CRLF"]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_message_names_the_cause(slime, name, content, mode, words):
    if content is not None:
        (slime.directory / name).write_bytes(content)
        (slime.directory / name).chmod(mode)
    for command in [["run", "/dev/null"], ["-E", 1]]:
        message = slime(*command, "--", name, "@@", check=1).stderr
        assert all(word in message for word in words), message


COMMANDS = [["run", "input"], ["-E", 1], ["showmap", "-i", "seeds", "-o", "maps"],
            ["tmin", "-i", "input", "-o", "small"], ["cmin", "-i", "seeds", "-o", "few"]]


@pytest.fixture
def inputs(slime):
    (slime.directory / "seeds").mkdir()
    for name in "input", "seeds/input":
        (slime.directory / name).write_text("text")


def under_limit(slime, limit, *words, check):
    return run("bash", "-c", f'ulimit {limit}; exec "$@"', "-", slime.path, *words,
               cwd=slime.directory, check=check)


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]])
def test_a_kernel_that_does_not_list_children_is_refused(slime, build, inputs, sandbox):
    library = build("tests/forkserver/confined/no_children.c", "-shared", "-fPIC")
    for command in COMMANDS:
        done = slime(*command, *sandbox, "--", "cat", "@@", env={"LD_PRELOAD": str(library)},
                     check=1)
        assert "CONFIG_PROC_CHILDREN" in done.stderr


@pytest.mark.parametrize("option", ["-v", "-d"])
def test_a_low_limit_on_memory_is_named_with_one_that_is_enough(slime, inputs, option):
    for command in COMMANDS:
        message = under_limit(slime, f"{option} 60000", *command, "--", "cat", "@@", check=1).stderr
        enough = re.search(f"'ulimit {option}' is 60000, .* at least ([0-9]+)", message)[1]
        done = under_limit(slime, f"{option} {enough}", *command, "--", "cat", "@@", check=0)
        assert "Cannot allocate" not in done.stderr


@pytest.mark.parametrize("option", ["-v", "-d"])
def test_a_sanitizer_that_cannot_start_under_a_limit_is_no_crash(slime, build, inputs, option):
    program = build("tests/forkserver/confined/unruly.c", "-fsanitize=address", compiler="gcc")
    done = under_limit(slime, f"{option} 16000000", "run", "input", "--", program, "@@", check=1)
    assert f"ulimit {option}" in done.stderr
