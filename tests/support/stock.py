"""Debian's programs, each with an input that it takes."""
import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

from bench import samples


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

# The input, as its bytes or a kind of sample, and the command lines to give it to. `make deps test`
# or the base system has each of these programs, and each keeps the in-place reset.
EVERYDAY = [
    (LONG_TEXT, [
        "sort -n @@", "uniq -c @@", "tac @@", "wc @@", "base64 @@", "od -x @@", "sha512sum @@",
        "b2sum @@", "cksum @@", "fmt @@", "cut -c2-5 @@", "tail -n 3 @@", "grep -E '1+2.*f' @@",
        "grep -P '(\\d)\\1.*a' @@", "sed -E 's/([0-9]+) (.*)/\\2 \\1/' @@", "diff @@ /dev/null",
        "mawk '{n[$1]++} END {print n[7]}' @@", "iconv -t UTF-16 @@", "gzip -nc @@", "bzip2 -c @@",
        "strings @@", "git hash-object @@", "cat -A @@", "head -n 3 @@", "nl @@", "fold -w 5 @@",
        "expand @@", "paste -s @@", "tr a-f A-F", "rev @@", "cmp @@ /dev/zero", "md5sum @@",
        "numfmt --to=si", "ptx @@"]),
    (gzip.compress(LONG_TEXT), ["gzip -dc @@"]),
    (bz2.compress(LONG_TEXT), ["bzip2 -dc @@"]),
    (lzma.compress(LONG_TEXT), ["xz -dc @@"]),
    (tar_archive(), ["tar tvf @@"]),
    ("elf", ["readelf -a @@", "objdump -S @@", "nm @@", "size @@", "addr2line -e @@ 0",
             "objcopy -O ihex @@ out"]),
    ("jpg", ["jhead -nofinfo @@", "djpeg @@", "jpegtran -rotate 90 @@", "rdjpgcom -verbose @@"]),
    ("tiff", ["tiffinfo -D -d @@", "tiffdump @@", "tiffsplit @@", "tiffcp @@ out", "tiff2ps @@"]),
    ("pdf", ["pdfimages -list @@", "pdftotext @@ -", "pdfinfo @@", "pdffonts @@"]),
    ("mp3", ["mp3gain @@"]),
    ("xml", ["xmllint --format @@", "xmllint --xpath //item @@"]),
    ("c", ["cflow @@"]),
    (b'my %h = map { $_ => $_ ** 2 } 1 .. 9; eval { die "x\\n" }; print $@, $h{7}; exit 4',
     ["perl @@"]),
    (b"import json, zlib\nprint(json.dumps(zlib.crc32(b'a') ** 3))", ["/usr/bin/python3 @@"]),
    (b"for i in 1 2; do echo $((i * 7)); done; exit 3", ["bash @@", "dash @@"]),
    (b"_ZNSt6vectorIiSaIiEE9push_backERKi\n", ["c++filt"]),
    (b"123456789012345678\n", ["factor"]),
    (b"a b\nb c\n", ["tsort @@"]),
    (b"2001-02-03 04:05 UTC\n", ["date -u -f @@"]),
    (b"nop\n", ["as -o out @@"]),
    (b".TH A 1\nSome \\fBtext\\fR.\n", ["troff -a @@"]),
]

# Large programs, those with threads or children, and those of `make deps test-wide`.
OTHERS = [
    (LONG_TEXT, [
        "gawk '{s += $1} END {print s}' @@", "xz -T2 -c @@", "zstd -T2 -c @@",
        "openssl dgst -sha256 @@", "openssl enc -aes-128-ctr -K 00 -iv 00 -in @@",
        "busybox md5sum @@", "gpg --no-options --print-md sha1 @@"]),
    (gzip.compress(LONG_TEXT), ["file -z @@"]),
    (zip_archive(), ["unzip -p @@", "jar tf @@"]),
    ("elf", ["llvm-objdump -d @@", "gdb -nx -batch -ex 'disassemble triple' @@", "file @@"]),
    ("jpg", ["gdk-pixbuf-csource @@", "imginfo -f @@"]),
    ("png", ["gdk-pixbuf-csource @@"]),
    ("pdf", ["pdftoppm -r 30 @@"]),
    ("mp3", ["ffprobe -v 0 -show_packets @@"]),
    ("y4m", ["ffmpeg -v 0 -i @@ -c:v mpeg4 -f framecrc -"]),
    ("json", ["jq -S . @@", "json_pp"]),
    ("c", ["m4 @@", "clang-format @@", "clang -fsyntax-only -xc @@", "gcc -E -P -xc @@"]),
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
]


def each_case(cases):
    """Gives a test `data` and `line`."""
    return pytest.mark.parametrize("data, line", [pytest.param(data, line, id=line)
                                                  for data, lines in cases for line in lines])


def content(data):
    return data if isinstance(data, bytes) else samples.content(data)
