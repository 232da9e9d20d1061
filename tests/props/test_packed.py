"""Packed programs are covered as their originals are, and their bugs have the same places."""
import struct
from pathlib import Path

import pytest

from tests.support.commands import read_stats, run
from tests.support.reports import load_bugs, report_on, write_seeds

PARSER = "tests/props/packed/parser.c"
STUB = ["tests/props/packed/stub.c", "-O1", "-D_GNU_SOURCE", "-ffreestanding", "-nostdlib", "-s",
        "-fno-stack-protector", "-static", "-Wl,-Ttext-segment=0x10000000"]
LINKS = {"pie": ["-pie", "-fPIE"], "fixed": ["-no-pie"], "static": ["-static"]}
MAGIC = struct.pack("<I", 0x5a3d1e55) + b"wrapped"
TRACERS = ["soft", "pt-emulated"]


@pytest.fixture
def original(build):
    return lambda link="pie": build(PARSER, "-O2", "-s", *LINKS[link], compiler="gcc")


@pytest.fixture
def pack(build, stock, tmp_path):
    """pack(program, how) is a packed copy. `how` is upx, or names the macros of stub.c."""
    def make(program, how="ANONYMOUS"):
        packed = tmp_path / "packed"
        if how == "upx":
            run(stock("upx-ucl"), "-1", "-o", packed, program)
        else:
            stub = build(*STUB, *(f"-D{macro}" for macro in how.split()), compiler="gcc")
            hidden = bytes(byte ^ 0xff for byte in program.read_bytes())
            packed.write_bytes(stub.read_bytes() + hidden + struct.pack("<Q", len(hidden)))
            packed.chmod(0o755)
        return packed

    return make


@pytest.fixture
def decrypts(build):
    def make(size, protection, *flags):
        return build("tests/props/packed/decrypts.c", "-O2", "-s", "-fno-stack-protector",
                     f"-DSIZE={size}", f"-DPROTECTION=PROT_EXEC|{protection}", *flags,
                     compiler="gcc")

    return make


def edges(slime, command, module, *options, content=MAGIC):
    """The edges within `module`, without its name."""
    (slime.directory / "input").write_bytes(content)
    lines = slime("showmap", "--addresses", "-t", 60000, *options, "-i", "input", "--", *command,
                  "@@").stdout.splitlines()
    return [line.replace(f"{module}+", "") for line in lines if line.count(f"{module}+") == 2]


def crash(slime, program, kind):
    return report_on(slime, (MAGIC + kind).decode("ascii"), program, "@@")


def frames(report, module):
    """Each as its module and offset; `module` is left unnamed."""
    return [(Path(frame["module"]).name.replace(module, ""), frame["offset"])
            for frame in report["stack"]]


PACKINGS = [*((link, how) for link in LINKS for how in ("ANONYMOUS", "MEMFD")),
            *(pytest.param(link, "upx", marks=pytest.mark.wide) for link in LINKS)]


@pytest.mark.parametrize("link, how", PACKINGS)
def test_the_edges_are_those_of_the_original(slime, original, pack, link, how):
    expected = edges(slime, [original(link)], "parser")
    packed = pack(original(link), how)
    assert len(expected) > 5
    for tracer in TRACERS:
        assert edges(slime, [packed], "packed.unpacked", "--tracer", tracer) == expected


@pytest.mark.every(3)
@pytest.mark.parametrize("link, how", PACKINGS)
def test_a_crash_has_the_stack_of_the_original(slime, original, pack, link, how):
    packed = pack(original(link), how)
    for kind in (b"N", b"A") if link == "static" else (b"N", b"A", b"H"):
        expected, found = crash(slime, original(link), kind), crash(slime, packed, kind)
        assert found["kind"] == expected["kind"]
        assert frames(found, "packed.unpacked") == frames(expected, "parser")


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("how", ["LATE", "LATE MEMFD"])
def test_what_is_unpacked_in_each_run_is_covered(slime, original, pack, how, tracer):
    expected = edges(slime, [original()], "parser")
    found = edges(slime, [pack(original(), how)], "packed.unpacked", "--tracer", tracer)
    assert {line.rsplit(" ", 1)[0] for line in expected} < {x.rsplit(" ", 1)[0] for x in found}


@pytest.mark.every(3)
@pytest.mark.parametrize("link, how", PACKINGS)
def test_a_packed_program_that_a_run_starts_is_covered(slime, build, original, pack, link, how):
    launcher = build("tests/props/packed/launcher.c", "-O2")

    def behind_magic(program, module, *options):
        """A static program's start-up depends on its path and environment."""
        right, wrong = (edges(slime, [launcher, program], module, *options, content=content)
                        for content in (MAGIC, MAGIC[::-1]))
        return set(right) - set(wrong)

    expected = behind_magic(original(link), "parser")
    packed = pack(original(link), how)
    assert len(expected) > 3 and edges(slime, [launcher, packed], "launcher")
    for tracer in TRACERS:
        assert behind_magic(packed, "packed.unpacked", "--tracer", tracer) == expected


def test_bare_code_in_a_program_that_a_run_starts_is_covered(slime, build, decrypts):
    command = [build("tests/props/packed/launcher.c", "-O2"), decrypts(4096, "PROT_READ")]
    assert len(edges(slime, command, "decrypts.code")) == 3


def test_the_packed_file_names_its_module(slime, original, pack):
    packed = pack(original())
    expected = edges(slime, [original()], "parser")
    for name in ("packed", packed):
        assert edges(slime, [packed], "packed.unpacked", "--module", name) == expected


def test_a_program_without_its_headers_keeps_its_edges_and_stack(slime, original, pack):
    packed = pack(original(), "WIPE")
    assert edges(slime, [packed], "packed.code") == edges(slime, [original()], "parser")
    assert (frames(crash(slime, packed, b"A"), "packed.code")
            == frames(crash(slime, original(), b"A"), "parser"))


@pytest.mark.parametrize("size, protection", [(4096, "PROT_READ"), (65536, "PROT_READ|PROT_WRITE")])
def test_bare_code_is_covered_and_unwound(slime, decrypts, size, protection):
    program = decrypts(size, protection)
    soft, emulated = (edges(slime, [program], "decrypts.code", "--tracer", x) for x in TRACERS)
    assert soft == emulated and len(soft) == 3
    for kind in (b"N", b"A"):
        names = [name for name, _ in frames(crash(slime, program, kind), "decrypts")]
        assert [name for name in names if "libc" not in name] == [".code", ".code", "", ""]


def test_generated_code_is_not_covered(slime, decrypts):
    program = decrypts(65536, "PROT_READ", "-DGENERATED")
    assert edges(slime, [program], "decrypts")
    assert not edges(slime, [program], "decrypts.code")


@pytest.mark.wide
@pytest.mark.parametrize("name, script", [
    ("luajit", "local s = 0 for i = 1, 1e5 do s = s + i % 7 end io.open(arg[1]):read()"
               "for i = 1, 1e5 do s = s + i % 7 end"),
    ("php", "<?php preg_match('/a+b/', 'ab'); preg_match('/a+b/', file_get_contents($argv[1]));"),
])
def test_what_a_compiler_generates_is_no_module(slime, stock, name, script):
    (slime.directory / "script").write_text(script)
    (slime.directory / "input").write_text("aab")
    done = slime("showmap", "--addresses", "-t", 60000, "-i", "input", "--", stock(name), "script",
                 "@@")
    assert name in done.stdout and ".code+" not in done.stdout


@pytest.mark.wide
def test_a_campaign_solves_checks_resumes_and_reports(slime, original, pack):
    packed = pack(original())
    write_seeds(slime, "0123456789abcdef")
    slime("-i", "seeds", "-s", 1, "-E", 60000, "--", packed, "@@")
    instance = slime.directory / "slime-out/default"
    covered = (instance / "edges").read_text()
    bugs = {(bug["kind"], bug["id"], bug["place"]) for bug in load_bugs(slime).values()}
    alone = [crash(slime, packed, kind) for kind in (b"N", b"A", b"H")]
    assert bugs == {(bug["kind"], bug["id"], bug["place"]) for bug in alone}
    assert read_stats(instance)["stability"] == "100.00%"

    slime("-i", "-", "-E", 61000, "--", packed, "@@")
    assert len(load_bugs(slime)) == 3
    assert (instance / "edges").read_text().splitlines()[0] == covered.splitlines()[0]

    moved = (slime.directory / "slime-out").rename(slime.directory / "moved")
    page = slime("report", "--stdout", moved).stdout
    assert "left out" not in page and "No coverage" not in page
    assert "packed.unpacked: functions reached" in slime("coverage", moved).stdout


def test_the_rebuilt_file_has_the_properties_and_tokens_of_the_original(slime, original, pack):
    write_seeds(slime, "text")
    slime("-i", "seeds", "-E", 100, "--", pack(original()), "@@")
    [rebuilt] = slime.directory.glob("slime-out/.unpacked/*/packed.unpacked")
    bare = slime.directory / "without-sections"
    run("llvm-objcopy", "--strip-sections", original(), bare)
    for option in ("--blocks", "--tokens"):
        found, expected = (slime("inspect", option, path).stdout.splitlines()[1:]
                           for path in (rebuilt, bare))
        assert found == expected
    assert any("wrapped" in line for line in found)


@pytest.mark.wide
def test_a_panic_of_packed_rust_is_a_bug(slime, build, pack):
    program = build("tests/props/packed/panics.rs", "-O", "-Cstrip=symbols", compiler="rustc")
    packed = pack(program, "upx")
    write_seeds(slime, "a", "E")
    slime("-i", "seeds", "-s", 1, "-E", 20000, "--", packed, "@@")
    [bug] = load_bugs(slime).values()
    expected = report_on(slime, "P", program, "@@")
    assert (bug["kind"], bug["id"]) == ("panic", expected["id"])
