"""When each bug of examples/maze.c is found, from no seeds: python3 -m bench.maze"""
import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def rooms(maze: Path) -> list[str]:
    """The names of all its bugs."""
    return subprocess.check_output([maze, "--list"], text=True).split()


def rooms_found(maze: Path, instance: Path, known: dict[Path, str]) -> set[str]:
    """The bugs that an instance has saved crashes for. `known` remembers each file's bug."""
    for crash in (instance / "crashes").glob("id:*"):
        if crash not in known:
            said = subprocess.run([maze, crash], capture_output=True, check=False).stderr
            name = re.search(rb"bug: (\w+)", said)
            known[crash] = name[1].decode() if name else f"unplanned: {crash.name}"
    return set(known.values())


def trial(slime: Path, maze: Path, seconds: int, seed: int) -> dict[str, float]:
    """The seconds from launch to each bug's crash file."""
    wanted = set(rooms(maze))
    known: dict[Path, str] = {}
    with tempfile.TemporaryDirectory() as output:
        instance = Path(output) / "default"
        start = time.time()
        with subprocess.Popen([str(slime), "-V", str(seconds), "-s", str(seed), "-o", output,
                               "--", str(maze), "@@"], stdout=subprocess.DEVNULL) as campaign:
            while (campaign.poll() is None) & (not rooms_found(maze, instance, known) >= wanted):
                time.sleep(0.25)
            campaign.terminate()
        return {known[crash]: crash.stat().st_mtime - start for crash in sorted(known)[::-1]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--trials", type=int, default=3)
    options = parser.parse_args()
    maze = options.build.resolve() / "examples" / "maze"
    trials = [trial(options.build / "slime-pt", maze, options.seconds, seed + 1)
              for seed in range(options.trials)]

    names = rooms(maze)
    for name in names:
        print(f"{name:18}", *(f"{t[name]:7.1f}s" if name in t else "  missed" for t in trials))
    complete = [max(times.values()) for times in trials if set(times) >= set(names)]
    print(f"All {len(names)} bugs found in {len(complete)} of {len(trials)} trials"
          + (f", in at most {max(complete):.1f} s" if complete else ""))
    return 0 if len(complete) == len(trials) else 1


if __name__ == "__main__":
    sys.exit(main())
