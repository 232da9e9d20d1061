"""Compares the block properties of stripped binaries with the same counts in LLVM's IR."""
import argparse
import json
import subprocess
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path
from statistics import correlation

from bench.programs import BUILDS, SETS, Cache
from bench.tables import show

PROPERTIES = ["cmp_const", "mem", "func", "global", "global_assign"]

# As in the paper: -O3 with link-time optimization. The IR that was compiled stays in the binary.
BUILDS["ir"] = {"CC": "clang",
                "CFLAGS": "-O3 -flto -fuse-ld=lld -Wl,-mllvm,-lto-embed-bitcode=optimized"}


def output(*words: str | Path, data: bytes = b"") -> str:
    return subprocess.run(words, input=data, stdout=subprocess.PIPE, check=True).stdout.decode()


def ranks(values: Sequence[int]) -> list[float]:
    """Equal values share their mean rank."""
    ordered = sorted(values)
    return [(bisect_left(ordered, each) + bisect_right(ordered, each)) / 2 for each in values]


def spearman(left: Sequence[int], right: Sequence[int]) -> str:
    if len(set(left)) == 1 or len(set(right)) == 1:
        return f"none ({sum(left)} in IR, {sum(right)} in the binary)"
    return f"{correlation(ranks(left), ranks(right)):.2f}"


def compare(build: Path, binary: Path, scratch: Path) -> list[str]:
    """The number of functions in the IR and found in the binary, and each correlation."""
    bitcode, stripped = scratch / "bitcode", scratch / "stripped"
    output("llvm-objcopy", f"--dump-section=.llvmbc={bitcode}", "--strip-all", binary, stripped)
    lines = output(build / "bench/ir_properties", data=bitcode.read_bytes()).splitlines()
    in_ir = {name: [*map(int, counts)] for name, *counts in map(str.split, lines)}
    symbols = map(str.split, output("llvm-nm", "--defined-only", binary).splitlines())
    addresses = {name: int(address, 16) for address, _, name in symbols}
    listing = json.loads(output(build / "slime-pt", "inspect", "--json", stripped))
    found = {function["address"]: function for function in listing["functions"]}
    names = [name for name in in_ir if addresses.get(name) in found]
    return [f"{len(names)} of {len(in_ir)}",
            *(spearman([in_ir[name][index] for name in names],
                       [found[addresses[name]][key] for name in names])
              for index, key in enumerate(PROPERTIES))]


def main() -> None:
    programs = {program.name: program for group in SETS.values() for program in group}
    parser = argparse.ArgumentParser(prog="python3 -m bench.properties", description=__doc__)
    parser.add_argument("--only", type=lambda text: text.split(","), default=[*programs])
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/slime-pt-bench")
    options = parser.parse_args()
    cache = Cache(options.cache)
    with tempfile.TemporaryDirectory() as scratch:
        show("Spearman's rank correlation over functions", ["Program", "Functions", *PROPERTIES],
             [[name, *compare(options.build, cache.binary(program, "ir"), Path(scratch))]
              for name, program in programs.items() if name in options.only])


if __name__ == "__main__":
    main()
