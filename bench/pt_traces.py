"""Finds other projects' Intel PT traces in a folder, and unpacks them for `slime-pt decode`."""
import gzip
import struct
from dataclasses import dataclass
from pathlib import Path

CPU = "6/0x5e/3"
PAGE = 4096
LIBXDC = "libxdc_experiments/test_data"
ARCUS = "ARCUS/tools/angr/test/test-data"
DYNAMORIO = "dynamorio/clients/drcachesim/drpt2trace/test_simple.raw"

# Name: the trace, the stem of its page files, and its address filter.
LIBXDC_TRACES = {
    "mruby": ("trace", "data", "400000-4b6000"),
    "Unzip": ("trace", "data", "400000-427000"),
    "foo": ("trace", "data", "7ffff7819000-7ffff79ca000"),
    "qemu": ("trace1", "page_cache", "555555554000-555555d60000"),
    "avscript_32": ("failed_trace_12709_1", "page_cache", None),
    "icelake_tip": ("ptlog", "pagecache", None),
    "dyn_test": ("sample_raw_0", "page_cache", None),
}


@dataclass
class Trace:
    path: Path
    images: list[str]  # as --image takes them
    filter: str | None = None

    def options(self) -> list[str]:
        words = ["--cpu", CPU, *(["--filter", self.filter] if self.filter else [])]
        return words + [word for image in self.images for word in ("--image", image)]


def write_images(pages: dict[int, bytes], scratch: Path) -> list[str]:
    """One file for each run of adjacent pages."""
    runs: list[tuple[int, bytearray]] = []
    for address, page in sorted(pages.items()):
        if not runs or runs[-1][0] + len(runs[-1][1]) != address:
            runs.append((address, bytearray()))
        runs[-1][1].extend(page)
    scratch.mkdir(parents=True, exist_ok=True)
    for address, code in runs:
        # With its magic number, a dumped header would pass for a file.
        (scratch / f"{address:x}.bin").write_bytes(code.replace(b"\x7fELF", b"\0ELF", 1)
                                                   if code.startswith(b"\x7fELF") else code)
    return [f"{scratch}/{address:x}.bin@{address:x}" for address, _ in runs]


def libxdc_trace(root: Path, name: str, scratch: Path) -> Trace:
    trace, stem, ranges = LIBXDC_TRACES[name]
    folder = root / LIBXDC / name
    dump = (folder / f"{stem}.dump").read_bytes()
    addresses = [each for each, in struct.iter_unpack("<Q", (folder / f"{stem}.addr").read_bytes())]
    mapped = [address for address in addresses if address % PAGE == 0]
    pages = {address: dump[i * PAGE:(i + 1) * PAGE] for i, address in enumerate(mapped)}
    return Trace(folder / trace, write_images(pages, scratch), ranges)


def griffin_logs(root: Path) -> list[Path]:
    folder = root / ARCUS
    return sorted([*folder.glob("griffin/hello.griffin"), *folder.glob("**/*.griffin.gz")])


def griffin_trace(log: Path, scratch: Path) -> Trace:
    """The first thread's packets, and the code pages of its process."""
    data = gzip.decompress(log.read_bytes()) if log.suffix == ".gz" else log.read_bytes()
    threads: dict[int, bytearray] = {}
    pages: dict[int, bytes] = {}
    offset = 8
    while offset < len(data):
        kind, size = struct.unpack_from("<II", data, offset)
        item = data[offset:offset + size]
        offset += size
        if kind == 0:
            threads.setdefault(struct.unpack_from("<Q", item, 16)[0], bytearray()).extend(item[40:])
        elif kind == 4:
            base, = struct.unpack_from("<Q", item, 16)
            pages |= {base + at - 32: item[at:at + PAGE] for at in range(32, size, PAGE)}
    images = write_images(pages, scratch)
    (scratch / "trace").write_bytes(next(iter(threads.values())))
    return Trace(scratch / "trace", images)


def dynamorio_trace(root: Path) -> Trace:
    return Trace(root / DYNAMORIO / "pt.bin", [str(root / DYNAMORIO / "hello")])
