"""Small valid files of common formats: the seeds of the benchmarks and the inputs of the tests."""
import gzip
import struct
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path

Tag = tuple[int, int, int, int]  # number, type, count, value or offset
ASCII, SHORT, LONG, RATIONAL = 2, 3, 4, 5
TIFF_HEADER = b"II*\0" + struct.pack("<I", 8)


def _directory(tags: list[Tag]) -> bytes:
    entries = b"".join(struct.pack("<HHII", *tag) for tag in tags)
    return struct.pack("<H", len(tags)) + entries + bytes(4)


def _exif() -> bytes:
    first = _directory([(0x10F, ASCII, 6, 92), (0x112, SHORT, 1, 1), (0x8769, LONG, 1, 50)])
    second = _directory([(0x829A, RATIONAL, 1, 98), (0x8827, SHORT, 1, 100),
                         (0x9003, ASCII, 20, 106)])
    values = b"Maker\0" + struct.pack("<II", 1, 60) + b"2020:01:02 03:04:05\0"
    return b"Exif\0\0" + TIFF_HEADER + first + second + values


def jpeg(side: int = 16) -> bytes:
    """A grey baseline picture with EXIF data. The side is a multiple of 8."""
    def segment(marker: int, body: bytes) -> bytes:
        return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body

    # Each table has the codes 00 and 01. A block is no change in brightness, four
    # coefficients of one bit each, and the end mark.
    lengths = bytes([0, 2] + [0] * 14)
    block = struct.pack(">H", 0b00_011_010_011_010_00)
    return b"".join([
        b"\xff\xd8",
        segment(0xE1, _exif()),
        segment(0xDB, b"\0" + bytes(range(8, 72))),
        segment(0xC0, struct.pack(">BHHB", 8, side, side, 1) + b"\x01\x11\x00"),
        segment(0xC4, b"\x00" + lengths + b"\x00\x01" + b"\x10" + lengths + b"\x00\x01"),
        segment(0xDA, b"\x01\x01\x00\x00\x3f\x00"),
        block * (side // 8) ** 2,
        b"\xff\xd9"])


def tiff() -> bytes:
    tags = [(256, SHORT, 1, 8), (257, SHORT, 1, 8), (258, SHORT, 1, 8), (259, SHORT, 1, 1),
            (262, SHORT, 1, 1), (273, LONG, 1, 122), (277, SHORT, 1, 1), (278, SHORT, 1, 8),
            (279, LONG, 1, 64)]
    return TIFF_HEADER + _directory(tags) + bytes(range(0, 256, 4))


def png() -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + bytes(range(row, row + 8)) for row in range(8))
    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIB4x", 8, 8, 8))
            + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND"))


def mp3() -> bytes:
    """Six silent frames: layer III, 32 kbit/s, 48 kHz, mono."""
    return (b"\xff\xfb\x14\xc0" + bytes(92)) * 6


def wav() -> bytes:
    sound = bytes(range(0, 256, 2))
    body = (b"WAVEfmt " + struct.pack("<IHHIIHH", 16, 1, 1, 8000, 8000, 1, 8)
            + b"data" + struct.pack("<I", len(sound)) + sound)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def y4m() -> bytes:
    """Two frames of raw video."""
    frame = b"FRAME\n" + bytes(range(256)) + b"\x80" * 128
    return b"YUV4MPEG2 W16 H16 F25:1 Ip A1:1 C420jpeg\n" + frame * 2


def elf() -> bytes:
    """An x86-64 object file with one function."""
    code = bytes.fromhex("554889e585ff74058d047feb0231c05dc3".ljust(48, "0"))
    symbols = bytes(24) + struct.pack("<IBBHQQ", 23, 0x12, 0, 1, 0, 17)
    names = b"\0.text\0.symtab\0.strtab\0triple\0".ljust(32, b"\0")
    sections = [(0,) * 10,
                (1, 1, 6, 0, 64, 17, 0, 0, 8, 0),
                (7, 2, 0, 0, 88, len(symbols), 3, 1, 8, 24),
                (15, 3, 0, 0, 136, len(names), 0, 0, 1, 0)]
    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0") + struct.pack(
        "<HHIQQQIHHHHHH", 1, 62, 1, 0, 0, 168, 0, 64, 0, 0, 64, len(sections), 3)
    table = b"".join(struct.pack("<IIQQQQIIQQ", *section) for section in sections)
    return header + code + symbols + names + table


def pdf() -> bytes:
    """One page with a line of text and a picture."""
    def stream(keys: bytes, content: bytes) -> bytes:
        return b"<<%s/Length %d>>\nstream\n%s\nendstream" % (keys, len(content), content)

    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R/Resources<</XObject"
        b"<</I 5 0 R>>/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier>>>>>>>>",
        stream(b"", b"BT /F 9 Tf 9 50 Td (Hello) Tj ET q 9 0 0 9 0 0 cm /I Do Q"),
        stream(b"/Subtype/Image/Width 4/Height 4/ColorSpace/DeviceGray/BitsPerComponent 8",
               b"0123456789abcdef")]
    text, table = b"%PDF-1.4\n", b"xref\n0 6\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(text)
        text += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    return text + table + b"trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(text)


def tgz() -> bytes:
    """An archive of one short file."""
    text = b"pear 3\n"
    member = tarfile.TarInfo("fruit/list.txt")
    member.size = len(text)
    blocks = member.tobuf(tarfile.USTAR_FORMAT) + text.ljust(3 * tarfile.BLOCKSIZE, b"\0")
    return gzip.compress(blocks, mtime=0)


TEXTS = {
    "c": b"#include <stdio.h>\nstatic int twice(int x) { return 2 * x; }\n"
         b"int main(void)\n{\n    printf(\"%d\\n\", twice(21));\n    return 0;\n}\n",
    "xml": b"<?xml version=\"1.0\"?>\n<list kind=\"a\"><item id=\"1\">x &amp; y</item>"
           b"<!-- note --><item/></list>\n",
    "json": b"{\"name\": \"a\\n\", \"list\": [1, -2.5e3, true, null], \"map\": {\"k\": \"v\"}}\n",
    "yaml": b"name: &a \"text\"\nlist:\n  - 1\n  - {k: v}\n  - *a\nblock: |\n  line\n",
    "http": b"POST /a/b?c=d HTTP/1.1\r\nHost: example\r\nContent-Length: 2\r\n\r\nhi",
    "md": b"# Title\n\nSome *text* with a [link](a.html) and `code`.\n\n- one\n- two\n\n> quote\n",
    "lua": b"local t = {}\nfor i = 1, 20 do t[i] = i * i end\nprint(table.concat(t, ' '))\n",
    "txt": b"pear 3\napple 10\nfig 2\napple 10\nplum 7\n",
}
MAKERS: dict[str, Callable[[], bytes]] = {
    "jpg": jpeg, "tiff": tiff, "png": png, "mp3": mp3, "wav": wav, "y4m": y4m, "elf": elf,
    "pdf": pdf, "tgz": tgz}


def content(kind: str) -> bytes:
    """The sample for a key of TEXTS or MAKERS."""
    return TEXTS[kind] if kind in TEXTS else MAKERS[kind]()


def write(kind: str, directory: Path) -> Path:
    """Put the sample in `directory`, which is made if need be, and return its path."""
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"sample.{kind}"
    path.write_bytes(content(kind))
    return path
