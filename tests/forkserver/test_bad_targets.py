"""A target that cannot run gets a message with the cause and the cure."""
import struct
from pathlib import Path

import pytest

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
