"""The edges that a run must have, from stepper.c and readelf alone."""
import functools
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.commands import run

RUNTIME = re.compile(r"(ld-.*|lib(c|m|mvec|dl|rt|pthread|stdc\+\+|gcc_s)\.so.*)")


class Module:
    def __init__(self, path):
        text = run("readelf", "-W", "--segments", "--relocs", path, env={"LC_ALL": "C"}).stdout
        self.name = Path(path).name
        self.code = [[int(number, 16) for number in segment] for segment in
                     re.findall(r"^ +LOAD +(\S+) (\S+) \S+ (\S+) \S+ ..E", text, re.M)]
        self.slots = {int(address, 16) for address in re.findall(
            r"^(\S+) +\S+ R_X86_64_(?:JUMP_SLOT|GLOB_DAT|IRELATIVE)", text, re.M)}

    def address(self, offset):
        """The virtual address of a file offset, or None outside the executable segments."""
        return next((address + offset - start for start, address, size in self.code
                     if start <= offset < start + size), None)


module = functools.cache(Module)


def edge(line):
    """A line of the stepper's log as showmap names that edge, or None if it does not count."""
    source, branch, target, destination, slot = line.split("\t")
    if any(RUNTIME.fullmatch(Path(path).name) for path in (source, target)):
        return None
    source, target = module(source), module(target)
    branch, destination = source.address(int(branch)), target.address(int(destination))
    if branch is None or destination is None or int(slot) and branch + int(slot) in source.slots:
        return None
    return f"{source.name}+{branch:#x} {target.name}+{destination:#x}"


def edges(stepper, input_path, *command, **options):
    """How often `command` takes each edge. Without @@ in it, the input is standard input."""
    words = [str(word).replace("@@", str(input_path)) for word in command]
    named = any("@@" in str(word) for word in command)
    with tempfile.NamedTemporaryFile("r") as log, open(input_path) as data:
        done = run(stepper, log.name, input_path if named else "-", *words, check=None,
                   stdin=subprocess.DEVNULL if named else data, stdout=subprocess.DEVNULL,
                   **options)
        assert done.returncode != 125, done.stderr
        lines = Counter(log)
    counts = Counter()
    for line, times in lines.items():
        if name := edge(line):
            counts[name] += times
    return dict(counts)
