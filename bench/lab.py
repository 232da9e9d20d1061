"""Runs campaigns side by side, each pinned to its own CPU, and reads what they leave."""
import json
import os
import pty
import queue
import shlex
import subprocess
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from bench.programs import Cache, Program

Item = TypeVar("Item")
Result = TypeVar("Result")
Words = Sequence[object]

AFL_SETTINGS = dict.fromkeys(["AFL_NO_AFFINITY", "AFL_SKIP_CPUFREQ", "AFL_ALLOW_TMP",
                              "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES"], "1")
TIMEOUT_MS = 20  # what AFL++ chooses by itself for every program of the sets
MIB = 1 << 20


@dataclass(eq=False)
class Campaign:
    """One run of a fuzzer. Lab.run() fills in the fields after `watched`."""
    fuzzer: Words
    seeds: Path
    target: Words
    seconds: int
    on_terminal: bool = False
    watched: bool = False
    folder: Path = Path()
    started: float = 0
    usage: list[tuple[float, int]] = field(default_factory=list)  # MiB and descriptors, by second

    def stats(self, instance: str = "default") -> dict[str, str]:
        lines = (self.folder / "out" / instance / "fuzzer_stats").read_text().splitlines()
        return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}

    def rate(self) -> float:
        """Executions a second, of all instances together."""
        return sum(int(self.stats(path.parent.name)["execs_done"])
                   for path in self.folder.glob("out/*/fuzzer_stats")) / self.seconds

    def saved(self, shelf: str) -> list[Path]:
        return sorted((self.folder / "out/default" / shelf).glob("id:*"))


def tree_usage(pid: int) -> tuple[float, int]:
    """The proportional resident MiB and the descriptors of a process and its descendants."""
    process = Path(f"/proc/{pid}")
    try:
        words = (process / "smaps_rollup").read_text().split()
        parts = [(int(words[words.index("Pss:") + 1]) / 1024, len(os.listdir(process / "fd")))]
        for children in process.glob("task/*/children"):
            parts += [tree_usage(int(child)) for child in children.read_text().split()]
    except (OSError, ValueError):  # it has just ended
        return 0, 0
    return sum(part[0] for part in parts), sum(part[1] for part in parts)


def open_terminal() -> int:
    """An 80x24 terminal that is read until it is closed."""
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 80))

    def drain() -> None:
        try:
            while os.read(master, MIB):
                pass
        except OSError:
            os.close(master)

    threading.Thread(target=drain, daemon=True).start()
    return slave


class Lab:
    """`scratch` is on tmpfs, and holds everything that the runs write."""

    def __init__(self, build: Path, cache: Cache, scratch: Path):
        self.build, self.cache, self.scratch = build.resolve(), cache, scratch
        self.slime_pt = self.build / "slime-pt"
        self.cpus = sorted(os.sched_getaffinity(0))[:2]
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.startswith("AFL_")} | {"TERM": "xterm"}

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def slime(self, program: Program, seconds: int, *options: object) -> Campaign:
        return Campaign([self.slime_pt, "-t", TIMEOUT_MS, *options], self.cache.seeds(program.seed),
                        [self.cache.binary(program, "plain"), "@@"], seconds)

    def afl(self, program: Program, seconds: int, build: str) -> Campaign:
        """`build` is fork, cmplog or persistent."""
        binary = self.cache.binary(program, build)
        fuzzer: list[object] = ["afl-fuzz", "-t", TIMEOUT_MS]
        if build == "cmplog":
            fuzzer += ["-c", binary]
            binary = self.cache.binary(program, "fork")
        return Campaign(fuzzer, self.cache.seeds(program.seed),
                        [binary] if build == "persistent" else [binary, "@@"], seconds)

    def start(self, words: Words, folder: Path, cpus: Iterable[int],
              output: int) -> subprocess.Popen[bytes]:
        settings = {} if Path(str(words[0])).name == self.slime_pt.name else AFL_SETTINGS
        return subprocess.Popen(["taskset", "-c", ",".join(map(str, cpus)), *map(str, words)],
                                cwd=folder, env=self.environment | settings,
                                stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def call(self, *words: object, folder: Path | None = None) -> str:
        """The output of a command that must succeed, run on one CPU, by default in a new folder.
        Give afl-showmap a relative output path: it takes any under /dev for a device."""
        with tempfile.TemporaryFile(dir=self.scratch) as log:
            process = self.start(words, folder or self.folder(), self.cpus[:1], log.fileno())
            status = process.wait()
            log.seek(0)
            output = log.read().decode(errors="replace")
        if status:
            raise SystemExit(f"{output[-2000:]}\nThis failed: {shlex.join(map(str, words))}")
        return output

    def replay(self, mode: str, reset: str, rounds: int, path: Path,
               *target: object) -> list[dict[str, Any]]:
        """The runs of bench/replay.c."""
        output = self.call(self.build / "bench/replay", mode, reset, rounds, 10000, path, "--",
                           *target)
        return [json.loads(line) for line in output.splitlines()]

    def on_each_cpu(self, work: Callable[[Item, int], Result],
                    items: Iterable[Item]) -> list[Result]:
        """work(item, cpu) for each item in order, as CPUs come free."""
        free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for cpu in self.cpus:
            free.put(cpu)

        def take_turn(item: Item) -> Result:
            cpu = free.get()
            try:
                return work(item, cpu)
            finally:
                free.put(cpu)

        with ThreadPoolExecutor(len(self.cpus)) as pool:
            return list(pool.map(take_turn, items))

    def run(self, campaigns: Iterable[Campaign]) -> None:
        """Neighbours of equal length start at once; the longest go first."""
        self.on_each_cpu(self.run_one, sorted(campaigns, key=lambda each: -each.seconds))

    def run_pairs(self, pairs: Iterable[tuple[Campaign, Campaign]]) -> None:
        """One pair at a time. The sides take turns on the CPUs."""
        for trial, pair in enumerate(pairs):
            self.run(reversed(pair) if trial % 2 else pair)

    def run_one(self, campaign: Campaign, *cpus: int) -> None:
        campaign.folder = self.folder()
        words = [*campaign.fuzzer, "-V", campaign.seconds, "-i", campaign.seeds,
                 "-o", campaign.folder / "out", "--", *campaign.target]
        log = campaign.folder / "log"
        log.touch()
        output = open_terminal() if campaign.on_terminal else os.open(log, os.O_WRONLY)
        campaign.started = time.time()
        process = self.start(words, self.folder(), cpus, output)
        os.close(output)
        while campaign.watched and process.poll() is None:
            time.sleep(1)
            campaign.usage.append(tree_usage(process.pid))
        if process.wait():
            raise SystemExit(f"{log.read_text(errors='replace')[-2000:]}\n"
                             f"This gave {process.returncode}: {shlex.join(map(str, words))}")
