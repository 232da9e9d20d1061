"""Varied programs from Debian give the same output and status natively and translated."""
import bz2
import gzip
import io
import lzma
import shlex
import tarfile
import zipfile

import pytest

from bench import samples
from tests.support.scenarios import assert_same_output, outcome, outcomes, plain, replay, showmap

pytestmark = pytest.mark.wide


def tar_archive():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("empty"))
    return data.getvalue()


def zip_archive():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("text", LONG_TEXT)
    return data.getvalue()


LONG_TEXT = b"".join(b"%d %x line\n" % (n * 7919 % 1000, n * n) for n in range(5000))

# The input, as its bytes or a kind of sample, and the command lines to give it to.
CASES = [
    (LONG_TEXT, [
        "sort -n @@", "uniq -c @@", "tac @@", "wc @@", "base64 @@", "od -x @@", "sha512sum @@",
        "b2sum @@", "cksum @@", "fmt @@", "cut -c2-5 @@", "tail -n 3 @@", "grep -E '1+2.*f' @@",
        "grep -P '(\\d)\\1.*a' @@", "sed -E 's/([0-9]+) (.*)/\\2 \\1/' @@", "diff @@ /dev/null",
        "gawk '{s += $1} END {print s}' @@", "mawk '{n[$1]++} END {print n[7]}' @@",
        "iconv -t UTF-16 @@", "gzip -nc @@", "bzip2 -c @@", "xz -T2 -c @@", "zstd -T2 -c @@",
        "openssl dgst -sha256 @@", "openssl enc -aes-128-ctr -K 00 -iv 00 -in @@", "strings @@",
        "busybox md5sum @@", "git hash-object @@", "gpg --no-options --print-md sha1 @@"]),
    (gzip.compress(LONG_TEXT), ["gzip -dc @@", "file -z @@"]),
    (bz2.compress(LONG_TEXT), ["bzip2 -dc @@"]),
    (lzma.compress(LONG_TEXT), ["xz -dc @@"]),
    (tar_archive(), ["tar tvf @@"]),
    (zip_archive(), ["unzip -p @@", "jar tf @@"]),
    ("elf", ["readelf -a @@", "objdump -S @@", "nm @@", "size @@", "llvm-objdump -d @@",
             "gdb -nx -batch -ex 'disassemble triple' @@", "file @@"]),
    ("jpg", ["jhead -nofinfo @@", "djpeg @@", "jpegtran -rotate 90 @@", "rdjpgcom -verbose @@",
             "gdk-pixbuf-csource @@", "imginfo -f @@"]),
    ("png", ["gdk-pixbuf-csource @@"]),
    ("tiff", ["tiffinfo -D -d @@", "tiffdump @@", "tiffsplit @@"]),
    ("pdf", ["pdfimages -list @@", "pdftotext @@ -", "pdftoppm -r 30 @@", "pdfinfo @@"]),
    ("mp3", ["mp3gain @@", "ffprobe -v 0 -show_packets @@"]),
    ("y4m", ["ffmpeg -v 0 -i @@ -c:v mpeg4 -f framecrc -"]),
    ("xml", ["xmllint --format @@", "xmllint --xpath //item @@"]),
    ("json", ["jq -S . @@", "json_pp"]),
    ("c", ["cflow @@", "m4 @@", "clang-format @@", "clang -fsyntax-only -xc @@",
           "gcc -E -P -xc @@"]),
    ("lua", ["lua5.4 @@"]),
    (b"local s = 0 for i = 1, 3e6 do s = (s * 31 + i % 7) % 1e9 end print(s, pcall(error))",
     ["luajit @@"]),
    (b"f = Fiber.new { Fiber.yield 2**70 }; p f.resume, Thread.new { 'a' * 3 }.value", ["ruby @@"]),
    (b"<?php echo preg_replace('/(a+)b/', '$1', 'aab'), md5('x'); exit(3);", ["php @@"]),
    (b"(display (call/cc (lambda (k) (k (expt 3 80)))))", ["guile --no-auto-compile @@"]),
    (b"#!/bin/sh\necho $a\n", ["shellcheck -f json @@"]),
    (b"a1\nb2\n", ["rg [0-9] @@"]),
    (b"for i in 1 2; do echo $((i * 7)) | cat; done; trap 'echo t' USR1; kill -USR1 $$; exit 3",
     ["bash @@", "dash @@", "busybox sh @@"]),
    (b'my %h = map { $_ => $_ ** 2 } 1 .. 9; eval { die "x\\n" }; print $@, $h{7}; exit 4',
     ["perl @@"]),
    (b"import json, threading, zlib\n"
     b"threading.Thread(target=print, args=[json.dumps(zlib.crc32(b'a') ** 3)]).start()",
     ["/usr/bin/python3 @@"]),
    (b"let s = 0; for (let i = 0; i < 3e6; i++) s = (s * 31 + i) | 0; console.log(s)", ["node @@"]),
    (b"proc f n {expr {$n < 2 ? 1 : $n * [f [incr n -1]]}}; puts [f 25]", ["tclsh @@"]),
    (b"scale = 200; 4 * a(1)\nquit\n", ["bc -l @@"]),
    (b"50 k 2 v p", ["dc @@"]),
    (b"create table t(a); insert into t values (1), (5); select sum(a) from t;", ["sqlite3"]),
    (b"all: ; @echo $(words a b c)\n", ["make -f @@"]),
    (b'math(EXPR n "6 * 7")\nmessage(STATUS ${n})\n', ["cmake -P @@"]),
    (b"package main\nfunc main( ) { x:=1 }\n", ["gofmt @@"]),
    (b"_ZNSt6vectorIiSaIiEE9push_backERKi\n", ["c++filt"]),
    (b"123456789012345678\n", ["factor"]),
]


@pytest.mark.parametrize("data, line", [pytest.param(data, line, id=line)
                                        for data, lines in CASES for line in lines])
def test_same_output_and_status(slime, stock, tmp_path, data, line):
    name, *arguments = shlex.split(line)
    command = [stock(name), *arguments]
    seed, path = tmp_path / "seed", tmp_path / "input"
    seed.write_bytes(data if isinstance(data, bytes) else samples.content(data))
    same_name = ["-f", path] if "@@" in line else []
    translated = showmap(slime, seed, "--tracer", "soft", *same_name, "--", *command, text=False)
    results = [replay(mode, [seed, seed], *command, cwd=tmp_path)
               for mode in ("soft", "native", "comparisons")]

    path.write_bytes(seed.read_bytes())
    with open(path if "@@" not in line else "/dev/null") as stdin:
        native = plain(path, *command, stdin=stdin, text=False, cwd=tmp_path)
    assert_same_output(translated, native)
    assert translated.edges
    assert [outcomes(each) for each in results] == [[outcome(native)] * 2] * 3
