"""How long the bug of examples/notes.c takes, which needs a login and three commands in order."""
import argparse
import tempfile
from pathlib import Path

from bench.lab import Campaign, Lab
from bench.programs import Cache
from bench.tables import show, spread

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.login", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="where slime-pt is")
    parser.add_argument("--seconds", type=int, default=30, help="the most for each campaign")
    parser.add_argument("--trials", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="slime-bench-", dir="/dev/shm") as name:
        lab = Lab(options.build, Cache(Path(name)), Path(name))
        server = lab.folder() / "notes"
        lab.call("cc", "-g", "-O1", EXAMPLES / "notes.c", "-o", server)
        campaigns = [Campaign([lab.slime_pt, "-s", seed + 1, "--until-crash"],
                              EXAMPLES / "sessions", [server, 2121], options.seconds)
                     for seed in range(options.trials)]
        lab.run(campaigns)
        times = [crash.stat().st_mtime - campaign.started
                 for campaign in campaigns for crash in campaign.saved("crashes")[:1]]
    show(f"From the launch to the confirmed crash, within {options.seconds} s.",
         ["Trials", "Found", "Seconds"],
         [[str(options.trials), str(len(times)), spread(times) if times else ""]])


if __name__ == "__main__":
    main()
