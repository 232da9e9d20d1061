"""`slime-pt decode` on small traces that are written out here."""
import struct

import pytest

from tests.support.commands import run

PSB = b"\x02\x82" * 8
MODE, PSB_END, DISABLE, OVERFLOW = b"\x99\x01", b"\x02\x23", b"\x01", b"\x02\xf3"
# 0: dec %ecx; 2: jnz 0; 4: jmp *%rax; 6: syscall
CODE = bytes.fromhex("ffc9 75fc ffe0 0f05")
TAKEN_TWICE = bytes([0b11100])


def with_ip(header, address):
    return bytes([0xc0 | header]) + struct.pack("<Q", address)


def loop_at(address):
    return MODE + with_ip(0x11, address) + TAKEN_TWICE + with_ip(0x0d, address + 6) + DISABLE


def expected(name, address):
    return "".join(f"{name}{address + branch:#x} {name}{address + to:#x} {count}\n"
                   for branch, to, count in [(2, 0, 2), (2, 4, 1), (4, 6, 1)])


@pytest.fixture
def decode(slime, tmp_path):
    (tmp_path / "raw code").write_bytes(CODE)

    def call(trace, *options, check=0):
        (tmp_path / "trace").write_bytes(trace)
        return slime("decode", "trace", *options, check=check)

    return call


@pytest.mark.parametrize("way", [[], ["--libipt"]])
@pytest.mark.parametrize("trace", [
    loop_at(0x1000),
    PSB + PSB_END + loop_at(0x1000),
    b"\0" + PSB + MODE + with_ip(0x1d, 0x1000) + PSB_END + loop_at(0x1000)[11:],
    b"\x34\x12\x06" + PSB + PSB_END + loop_at(0x1000)],
    ids=["restart", "first-start", "running", "cut-from-a-buffer"])
def test_raw_code(decode, trace, way):
    assert decode(trace, "--image", "raw code@0x1000", *way).stdout == expected("", 0x1000)


@pytest.mark.parametrize("flag, base", [("-static", None), ("-static-pie", 0x555555554000)])
def test_elf_files_give_objdumps_addresses(decode, tmp_path, flag, base):
    (tmp_path / "a.s").write_text(f".globl _start\n_start: .byte {','.join(map(str, CODE))}\n")
    run("clang", "-nostdlib", flag, "a.s", "-o", "loop", cwd=tmp_path)
    entry, = struct.unpack_from("<Q", (tmp_path / "loop").read_bytes(), 24)
    done = decode(loop_at(entry + (base or 0)), "--image", f"loop@{base:x}" if base else "loop",
                  "--cpu", "6/0x9e/9", "--filter", "0-7fffffffffff")
    assert done.stdout == expected("loop+", entry)


def test_an_overflow_is_told(decode):
    done = decode(OVERFLOW + loop_at(0x1000), "--image", "raw code@1000")
    assert done.stdout == expected("", 0x1000) and "overflows: 1" in done.stderr


@pytest.mark.parametrize("options, words", [
    ([], "give --image"),
    (["--image", "raw code"], "FILE@ADDRESS"),
    (["--image", "absent@1000"], "absent"),
    (["--image", "raw code@2000"], "addresses are right"),
    (["--image", "raw code@1000", "--cpu", "skylake"], "6/0x9e/9"),
    (["--image", "raw code@1000", "--filter", "2000-1000"], "START-END")])
def test_errors_name_the_cure(decode, options, words):
    assert words in decode(loop_at(0x1000), *options, check=1).stderr
