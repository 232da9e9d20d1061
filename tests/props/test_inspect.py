"""`slime-pt inspect` on stripped binaries, against the compiler's and LLVM's view of them."""
import json
import os
import re
import struct
from pathlib import Path

import pytest

from tests.support.commands import require, run

SOURCE = "tests/props/programs/switches.c"
SHAPES = "tests/props/programs/shapes.S"
OWN = {"give_up", "by_argument", "in_loop", "from_memory", "masked", "unchecked", "work"}
# Recent GCC makes no jump table at -O0 unless it is asked to.
BUILDS = [
    "gcc -O0 -fjump-tables", "gcc -O0 -fjump-tables -fno-pie -no-pie",
    "gcc -O2 -fcf-protection -Wl,-z,ibtplt",
    "gcc -Os -fno-plt", "gcc -O3 -fno-pie -no-pie -Wl,-z,noseparate-code", "gcc -O2 -static",
    "gcc -O2 -fno-asynchronous-unwind-tables", "clang -O0", "clang -O2 -fuse-ld=lld",
    "clang -O3 -fno-pie -no-pie -fstack-protector-all",
    "clang -O1 -fno-asynchronous-unwind-tables -fno-unwind-tables",
]


def inspect(slime, *words):
    return json.loads(slime("inspect", "--json", *words).stdout)


def blocks_of(listing):
    return [block for function in listing["functions"] for block in function["block_list"]]


def patched(data, offset, layout, value):
    return data[:offset] + struct.pack(layout, value) + data[offset + struct.calcsize(layout):]


def strip(binary, directory, sections=True):
    path = directory / "stripped"
    run("strip", "-o", path, binary)
    if not sections:
        path.write_bytes(patched(patched(path.read_bytes(), 40, "Q", 0), 60, "I", 0))
    return path


def table_sizes(assembly):
    """The number of distinct targets in each jump table that the compiler wrote."""
    tables = re.findall(r":\n((?:\t\.(?:long|quad)\t\.L(?:BB\w+|\d+)\b.*\n)+)", assembly)
    return sorted(len(set(table.splitlines())) for table in tables)


@pytest.mark.parametrize("sections", [True, False])
@pytest.mark.parametrize("command", BUILDS)
def test_functions_and_switches_are_found(slime, build, tmp_path, command, sections):
    compiler, *flags = command.split()
    binary = build(SOURCE, *flags, compiler=compiler)
    symbols = [line.split() for line in run("nm", "-S", binary).stdout.splitlines()]
    sizes = {int(words[0], 16): int(words[1], 16) for words in symbols if words[-1] in OWN}
    listing = inspect(slime, "--blocks", strip(binary, tmp_path, sections))
    own = [function for function in listing["functions"] if function["address"] in sizes]
    assert len(own) == len(OWN)
    for function in own:
        last = function["block_list"][-1]
        surplus = last["address"] + last["bytes"] - function["address"] - sizes[function["address"]]
        # With neither sections nor unwind tables, nothing tells _fini from the code before it.
        assert surplus == 0 or (0 < surplus < 16 and not sections and "unwind" in command)
    found = [len(block["successors"]) for block in blocks_of({"functions": own})
             if block["switches"]]
    assembly = build(SOURCE, *flags, "-S", compiler=compiler).read_text()
    assert sorted(found) == table_sizes(assembly) and len(found) >= 4


@pytest.mark.parametrize("command", [BUILDS[2], BUILDS[4], BUILDS[8]])
def test_stripping_changes_no_property(slime, build, tmp_path, command):
    compiler, *flags = command.split()
    binary = build(SOURCE, *flags, compiler=compiler)
    own = [each for each in inspect(slime, "--blocks", binary)["functions"] if each["name"] in OWN]
    bare = inspect(slime, "--blocks", strip(binary, tmp_path, sections=False))["functions"]
    assert len(own) == len(OWN) and all(function | {"name": None} in bare for function in own)


def check_boundaries(slime, binary):
    """Every instruction is one of llvm-objdump's, and only padding and the PLT are left out."""
    found = {instruction["address"] for block in blocks_of(inspect(slime, "--instructions", binary))
             for instruction in block["instructions"]}
    listing = run(require("llvm-objdump"), "-d", "--no-show-raw-insn", binary).stdout
    expected, optional, section, after_prefix = set(), set(), "", False
    for name, address, text in re.findall(r"^Dis.* (\S+):$|^ *(\w+):\s+(.*)", listing, re.M):
        section = name or section
        if address:
            # llvm-objdump gives a lock prefix a line of its own.
            skipped = after_prefix or "plt" in section or re.match("nop|int3|xchgw", text)
            (optional if skipped else expected).add(int(address, 16))
            after_prefix = text.strip() == "lock"
    assert len(expected) > 100 and not expected - found and not found - expected - optional


@pytest.mark.parametrize("name", ["jhead", "cflow", "tiffsplit", "xmllint"])
def test_instructions_are_those_of_llvm_objdump(slime, stock, name):
    check_boundaries(slime, stock(name))


@pytest.mark.wide
@pytest.mark.parametrize("name", ["objdump", "readelf", "pdfimages", "ffmpeg", "mp3gain", "djpeg",
                                  "bash", "perl", "gdb"])
def test_instructions_of_larger_programs(slime, stock, name):
    check_boundaries(slime, stock(name))


@pytest.mark.parametrize("command, kind", [("jhead", "jpg"), ("cflow", "c"), ("readelf -a", "elf")])
def test_the_branches_of_a_real_run_are_in_the_graph(slime, stock, sample, command, kind):
    name, *words = command.split()
    binary = Path(stock(name)).resolve()
    shown = slime("showmap", "--addresses", "-i", sample(kind), "-o", "-", "--", binary, *words,
                  "@@").stdout
    place = re.escape(binary.name) + r"\+(\w+)"
    ends = {block["instructions"][-1]["address"]: block
            for block in blocks_of(inspect(slime, "--instructions", binary))}
    edges = [(ends.get(int(branch, 16)), int(destination, 16))
             for branch, destination in re.findall(f"^{place} {place}", shown, re.M)]
    # The other edges are calls through pointers.
    known = [(block, to) for block, to in edges if block and block["branches"] + block["switches"]]
    assert len(known) > max(100, 0.95 * len(edges)) and any(block["switches"] for block, _ in known)
    assert all(destination in block["successors"] for block, destination in known)


def test_text_lists_functions_blocks_and_instructions(slime, build):
    binary = build(SOURCE, "-O0", compiler="gcc")
    lines = slime("inspect", binary).stdout.splitlines()
    assert lines[1].split() == ["address", "bytes", "blocks", "branches", "switches", "cmp_const",
                                "mem", "func", "global", "global_assign", "name"]
    rows = [line.split() for line in lines[2:-1]]
    assert OWN < {row[-1] for row in rows}
    assert lines[-1].split()[1:10] == [str(sum(int(row[i]) for row in rows)) for i in range(1, 10)]
    address = next(row[0] for row in rows if row[-1] == "work")
    by_name = slime("inspect", "--instructions", "--function", "work", binary).stdout
    assert by_name == slime("inspect", "--instructions", "--function", address, binary).stdout
    assert f"    {address}  push rbp\n" in by_name and re.search(r"-> \w+\* \w+\n", by_name)
    assert "no function absent" in slime("inspect", "--function=absent", binary, check=1).stderr


@pytest.mark.parametrize("command", ["gcc -O0", "clang -O2 -fuse-ld=lld", "gcc -O2 -static"])
def test_tokens_are_what_the_code_compares_against(slime, build, tmp_path, command):
    compiler, *flags = command.split()
    stripped = strip(build(SOURCE, *flags, compiler=compiler), tmp_path)
    tokens = slime("inspect", "--tokens", stripped).stdout.splitlines()
    assert {'"open sesame"', '"FFIR"'} <= set(tokens) and '"two"' not in tokens


def test_what_strings_are_searched_for_is_a_token(slime, build):
    program = build("tests/props/programs/search.cc", "-O2", compiler="g++")
    tokens = slime("inspect", "--tokens", program).stdout.splitlines()
    assert {'"administrator"', '"needle"'} <= set(tokens)


def test_tokens_of_inlined_comparisons_and_unnamed_calls(slime, build):
    tokens = set(slime("inspect", "--tokens", build(SHAPES)).stdout.splitlines())
    assert {'"needle"', '"administrator"', '"tested"'} <= tokens and '"printed"' not in tokens


def test_the_cases_of_a_switch_are_no_functions(slime, build, tmp_path):
    binary = build(SHAPES)
    symbols = [line.split() for line in run("nm", "-S", binary).stdout.splitlines()]
    expected = {(int(words[0], 16), int(words[1], 16)) for words in symbols
                if words[-1] in {"early_default", "no_check", "no_prologue"}}
    found = {(function["address"], last["address"] + last["bytes"] - function["address"])
             for function in inspect(slime, "--blocks", strip(binary, tmp_path))["functions"]
             for last in function["block_list"][-1:]}
    assert len(expected) == 3 and expected <= found


def test_names_stay_text(slime, build, tmp_path):
    odd = tmp_path / "a\033[2J\udcff"
    odd.write_bytes(build(SOURCE, "-O0", compiler="gcc").read_bytes()
                    .replace(b"by_argument", b"\033[2J\n\xff\"\\abc"))
    text = slime("inspect", odd).stdout
    assert "\033" not in text and '\\x1b[2J\\x0a\\xff"\\abc\n' in text
    assert '\\x1b[2J\\x0a\\xff"\\abc' in [each["name"] for each in inspect(slime, odd)["functions"]]


@pytest.mark.parametrize("damage, message", [
    (lambda data: b"", "is not an ELF file"),
    (lambda data: b"#!/bin/sh\n", "is not an ELF file"),
    (lambda data: data[:30], "ELF"),
    (lambda data: data[:200], "truncated"),
    (lambda data: data[:0x1100], "truncated"),
    (lambda data: patched(data, 18, "H", 183), "is not x86-64"),
    (lambda data: patched(data, 16, "H", 1), "object or core file"),
    (lambda data: patched(data, 32, "Q", 1 << 60), "program headers"),
    (lambda data: data[:-100], None),
    (lambda data: patched(data, 40, "Q", 1 << 60), None),
    (lambda data: patched(data, 40, "Q", 0x1001), None),
    (lambda data: patched(data, 60, "H", 0xfe00), None),
    (lambda data: patched(data, 62, "H", 0xfe00), None),
])
def test_damaged_files_work_or_get_a_clear_error(slime, build, tmp_path, damage, message):
    binary = build(SOURCE, "-O0", "-fjump-tables", compiler="gcc")
    (tmp_path / "odd").write_bytes(damage(binary.read_bytes()))
    if message:
        assert message in slime("inspect", "odd", check=1).stderr
    else:
        assert inspect(slime, "odd")["total"]["switches"] == 5


def test_what_is_no_file_gets_a_clear_error(slime, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in ["pipe", Path("/")]:
        assert "not a regular file" in slime("inspect", path, check=1).stderr
    assert "No such file" in slime("inspect", "absent", check=1).stderr


def test_a_bare_name_is_looked_up_on_path(slime):
    assert slime("inspect", "true").stdout == slime("inspect", require("true")).stdout
