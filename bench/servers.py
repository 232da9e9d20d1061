"""Sessions a second on Debian's servers, beside a plain client that has no reset or coverage."""
import argparse
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

from bench.daemons import DAEMONS, Daemon
from bench.lab import Campaign, Lab
from bench.programs import Cache
from bench.tables import show, spread

CLIENT_SECONDS = 2


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return int(spare.getsockname()[1])


def set_up(lab: Lab, daemon: Daemon, port: int) -> tuple[list[str], Path]:
    """The server's command, and its seed."""
    program = shutil.which(daemon.name, path="/usr/sbin:/usr/bin")
    if not program:
        raise SystemExit(f"{daemon.name} is not installed; see docs/benchmarks.md")
    folder = lab.folder()
    folder.chmod(0o755)  # some servers become another user
    return [program, *daemon.arguments(folder, port)], daemon.write_seed(folder)


def plain_rate(lab: Lab, daemon: Daemon) -> float:
    """The server and the client share the CPU that lab.call() uses."""
    port = free_port()
    command, seed = set_up(lab, daemon, port)
    server = lab.start(command, lab.folder(), lab.cpus[:1], subprocess.DEVNULL)
    try:
        return float(lab.call(lab.build / "bench/client", daemon.transport, port, seed,
                              CLIENT_SECONDS))
    finally:
        server.terminate()
        server.wait()


def fuzz(lab: Lab, daemon: Daemon, seconds: int) -> Campaign:
    command, seed = set_up(lab, daemon, free_port())
    return Campaign([lab.slime_pt], seed.parent, command, seconds)


def measure(lab: Lab, daemons: list[Daemon], seconds: int, trials: int) -> None:
    plain = {daemon.name: [plain_rate(lab, daemon) for _ in range(trials)] for daemon in daemons}
    campaigns = {daemon.name: [fuzz(lab, daemon, seconds) for _ in range(trials)]
                 for daemon in daemons}
    lab.run(campaign for each in campaigns.values() for campaign in each)
    rows: list[list[str | float]] = []
    ratios = []
    for name, each in campaigns.items():
        stats = [campaign.stats() for campaign in each]
        rates = [float(figures["execs_per_sec"]) for figures in stats]
        ratios.append(median(rates) / median(plain[name]))
        stability = min(float(figures["stability"].rstrip("%")) for figures in stats)
        rows.append([name, spread(rates), spread(plain[name]), ratios[-1], f"{stability:.2f}%",
                     spread(int(figures["edges_found"]) for figures in stats)])
    show(f"{trials} trials of {seconds} s.",
         ["Server", "slime-pt/s", "Plain client/s", "Ratio", "Least stability", "Edges"],
         [*rows, ["Geometric mean", "", "", geometric_mean(ratios)]])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.servers", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="where slime-pt is")
    parser.add_argument("--seconds", type=int, default=30, help="the length of each campaign")
    parser.add_argument("--trials", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=[daemon.name for daemon in DAEMONS])
    options = parser.parse_args()
    daemons = [daemon for daemon in DAEMONS if not options.only or daemon.name in options.only]
    with tempfile.TemporaryDirectory(prefix="slime-bench-", dir="/dev/shm") as name:
        Path(name).chmod(0o755)
        measure(Lab(options.build, Cache(Path(name)), Path(name)), daemons, options.seconds,
                options.trials)


if __name__ == "__main__":
    main()
