"""The programs that are measured, and their builds from Debian's sources."""
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from bench import samples

PARSER_SOURCES = Path(__file__).resolve().parent / "parsers"


@dataclass(frozen=True)
class Program:
    """`prepare` runs once where the source packages lie unpacked, each under its name. `make`
    runs in a copy of that folder for each build, and writes $OUT with $CC and $CFLAGS."""
    name: str
    seed: str  # a kind of sample
    packages: tuple[str, ...]
    make: str
    prepare: str = ":"
    is_parser: bool = False


def link_parser(stem: str, rest: str, main: str = "main") -> str:
    return f'$CC $CFLAGS -o "$OUT" "$PARSERS/{main}.c" "$PARSERS/{stem}.c" {rest}'


def parser(name: str, seed: str, sources: str, prepare: str = ":") -> Program:
    return Program(name, seed, (name,), link_parser(name, sources), prepare, is_parser=True)


def threaded(program: Program) -> Program:
    """The same parser, at work in a second thread."""
    return replace(program, name=f"{program.name}-threaded", make=f"{program.make} -DTHREADED")


CJSON_SOURCES = "-I. cjson/cJSON.c -lm"


def cjson_with(way: str) -> Program:
    """`way` names a macro of parsers/processes.c, as exec-helper does EXEC_HELPER."""
    flags = f"{CJSON_SOURCES} -pthread -D{way.upper().replace('-', '_')}"
    return Program(f"cjson-{way}", "json", ("cjson",), link_parser("cjson", flags, "processes"))


# Debian's patches touch the inputs of generated files that the builds do not need anew.
MAKE = 'make CC="$CC" CFLAGS="$CFLAGS" ACLOCAL=: AUTOCONF=: AUTOHEADER=: AUTOMAKE=:'
TIFF_CODECS = "zlib libdeflate pixarlog jpeg old-jpeg jbig lerc lzma zstd webp".split()

TOOLS = [
    Program("jhead", "jpg", ("jhead",),
            'cd jhead; $CC $CFLAGS -o "$OUT" $(ls *.c | grep -v myglob) -lm'),
    Program("cflow", "c", ("cflow",),
            f'{MAKE} -C cflow/gnu; {MAKE} -C cflow/src cflow; cp cflow/src/cflow "$OUT"',
            "cd cflow; ./configure"),
    Program("mp3gain", "mp3", ("mp3gain", "mpg123"),
            f"{MAKE} -C mpg123 src/libmpg123/libmpg123.la; cd mp3gain;"
            '$CC $CFLAGS -DHAVE_MEMCPY -I../mpg123/src/libmpg123 -o "$OUT" mp3gain.c apetag.c '
            "id3tag.c gain_analysis.c rg_error.c ../mpg123/src/libmpg123/.libs/libmpg123.a -lm",
            "cd mpg123; ./configure --disable-shared --enable-static --with-audio=dummy"),
    Program("tiffsplit", "tiff", ("tiff",),
            'cd tiff; $CC $CFLAGS -Ilibtiff -Iport -Iout/libtiff -Iout/port -o "$OUT" '
            "tools/tiffsplit.c $(ls libtiff/tif_*.c | grep -v win32) -lm",
            "cd tiff; cmake -B out -Dtiff-docs=OFF -Dtiff-tests=OFF "
            + " ".join(f"-D{codec}=OFF" for codec in TIFF_CODECS)),
]
PARSERS = [
    parser("cjson", "json", CJSON_SOURCES),
    parser("expat", "xml", "-Iexpat/expat -Iexpat/expat/lib expat/expat/lib/xml{parse,role,tok}.c",
           "cd expat/expat; cmake -DEXPAT_BUILD_TESTS=OFF -DEXPAT_BUILD_DOCS=OFF .;"
           "sed -i 's/^#define XML_DTD$/& 1/' expat_config.h"),
    parser("libyaml", "yaml", "-DHAVE_CONFIG_H -Ilibyaml/include libyaml/src/*.c",
           "cd libyaml; cmake -DBUILD_TESTING=OFF ."),
]
# Parsers on which nothing is ever tuned, to show whether the figures carry over.
UNTUNED = [
    parser("cmark", "md", "-Icmark/src -Icmark/out/src $(ls cmark/src/*.c | grep -v main.c)",
           "cmake -DCMARK_TESTS=OFF -S cmark -B cmark/out"),
    parser("http-parser", "http", "-Ihttp-parser http-parser/http_parser.c"),
]
SETS = {"Tools": TOOLS, "Parsers": PARSERS, "Untuned": UNTUNED}

FEW_CASES = Program("few-cases", "txt", (), link_parser("cases", ""))
MANY_CASES = Program("many-cases", "txt", (), link_parser("cases", "-DCASES=50000"))
GO_PARSER = Program("go-json", "json", (), 'go build -o "$OUT" "$PARSERS/json.go"')

BUILDS = {
    "plain": {"CC": "clang", "CFLAGS": "-O2"},
    "fork": {"CC": "afl-clang-fast", "CFLAGS": "-O2"},
    "cmplog": {"CC": "afl-clang-fast", "CFLAGS": "-O2", "AFL_LLVM_CMPLOG": "1"},
    "persistent": {"CC": "afl-clang-fast", "CFLAGS": "-O2 -DPERSISTENT"},
    "libfuzzer": {"CC": "clang", "CFLAGS": "-O2 -fsanitize=fuzzer -DHARNESS"},
    "libfuzzer-asan": {"CC": "clang", "CFLAGS": "-O2 -fsanitize=fuzzer,address -DHARNESS"},
}

# The programs of the SLIME paper, as installed, with their seeds and command lines.
PAPER = [
    ("c", "cflow @@"),
    ("y4m", "ffmpeg -y -i @@ -c:v mpeg4 -c:a copy -f mp4 /dev/null"),
    ("jpg", "gdk-pixbuf-pixdata @@ out"),
    ("jpg", "imginfo -f @@"),
    ("jpg", "jhead @@"),
    ("mp3", "mp3gain @@"),
    ("elf", "objdump -S @@"),
    ("pdf", "pdfimages @@ /dev/null"),
    ("tiff", "tiffsplit @@"),
]


def shell(script: str, directory: Path, variables: dict[str, str]) -> str:
    done = subprocess.run(["nice", "bash", "-ec", script], cwd=directory, text=True,
                          env={**os.environ, "MAKEFLAGS": "", **variables}, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        raise SystemExit(f"{done.stdout[-3000:]}\nIn {directory}, this failed: {script}")
    return done.stdout


class Cache:
    """A folder of sources, builds and seeds, each made when first asked for."""

    def __init__(self, root: Path):
        self.root = root.resolve()
        self.root.mkdir(parents=True, exist_ok=True)

    def seeds(self, kind: str) -> Path:
        directory = self.root / "seeds" / kind
        return directory if directory.exists() else samples.write(kind, directory).parent

    def binary(self, program: Program, build: str) -> Path:
        """`build` is a key of BUILDS. The plain build is stripped."""
        path = self.root / build / program.name
        if not path.exists():
            print(f"Building {program.name} ({build})", file=sys.stderr)
            work = self.copy_source(program, self._fresh("work"))
            script = program.make + ('; strip "$OUT"' if build == "plain" else "")
            shell(script, work, {**BUILDS[build], "OUT": str(work / "program"),
                                 "PARSERS": str(PARSER_SOURCES)})
            path.parent.mkdir(exist_ok=True)
            (work / "program").rename(path)
        return path

    def copy_source(self, program: Program, folder: Path) -> Path:
        shutil.copytree(self._source(program), folder, symlinks=True, dirs_exist_ok=True)
        return folder

    def _fresh(self, name: str) -> Path:
        shutil.rmtree(self.root / name, ignore_errors=True)
        (self.root / name).mkdir(parents=True)
        return self.root / name

    def _source(self, program: Program) -> Path:
        directory = self.root / "sources" / program.name
        if not (directory / "prepared").exists():
            self._fresh(f"sources/{program.name}")
            for package in program.packages:
                shell(f"{self._apt()} source --download-only {package};"
                      f"dpkg-source -x {package}_*.dsc {package}; rm {package}_*", directory, {})
            shell(program.prepare, directory, BUILDS["plain"])
            (directory / "prepared").touch()
        return directory

    def _apt(self) -> str:
        """apt-get with a deb-src entry for the system's main archive, in a private folder."""
        home = self.root / "apt"
        places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "parts",
                  "State::Lists": "lists", "Cache": "cache"}
        command = "apt-get " + " ".join(f"-o Dir::{key}={shlex.quote(str(home / name))}"
                                        for key, name in places.items())
        if not any(home.glob("lists/*Sources*")):
            shell(". /etc/os-release; mkdir -p parts cache lists/partial;"
                  "apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' "
                  f'"Release: $VERSION_CODENAME" | sort -u > sources.list; {command} update',
                  self._fresh("apt"), {})
        return command
