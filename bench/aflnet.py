"""slime-pt beside AFLNet, on LightFTP and tinydtls, with the seeds and options of its tutorials.

AFLNet and both servers are built elsewhere. Each server is given twice: as it comes, and as the
tutorial builds it for AFLNet. The edges of both queues are counted in the first."""
import argparse
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.lab import AFL_SETTINGS, Campaign, Lab, Words
from bench.programs import Cache
from bench.tables import show

NOBODY = 65534
USUAL_OPTIONS = ["-d", "-m", "none", "-t", "5000+", "-D", 10000, "-q", 3, "-s", 3, "-E", "-R"]


@dataclass(frozen=True)
class Subject:
    name: str
    plain: Path
    instrumented: Path
    seeds: Path
    dictionary: Words
    # Writes the server's files to a folder, and gives its arguments and AFLNet's options.
    set_up: Callable[[Path], tuple[Words, Words]]


def lightftp(tutorials: Path, plain: Path, instrumented: Path) -> Subject:
    def set_up(folder: Path) -> tuple[Words, Words]:
        shutil.copytree(tutorials / "lightftp/certificate", folder / "certificate")
        (folder / "ftpshare").mkdir()
        settings = (tutorials / "lightftp/fftp.conf").read_text()
        (folder / "fftp.conf").write_text(settings.replace("/home/ubuntu", str(folder)))
        (folder / "clean").write_text(f"#!/bin/sh\nrm -rf {folder}/ftpshare/* {folder}/fftplog\n")
        (folder / "clean").chmod(0o755)
        return ([folder / "fftp.conf", 2200],
                ["-N", "tcp://127.0.0.1/2200", "-P", "FTP", "-c", folder / "clean"])

    return Subject("LightFTP", plain, instrumented, tutorials / "lightftp/in-ftp",
                   ["-x", tutorials / "lightftp/ftp.dict"], set_up)


def tinydtls(tutorials: Path, plain: Path, instrumented: Path) -> Subject:
    options = ["-N", "udp://127.0.0.1/20220", "-P", "DTLS12", "-K", "-W", 30]
    return Subject("tinydtls", plain, instrumented, tutorials / "tinydtls/handshake_captures", [],
                   lambda folder: ([], options))


def run_aflnet(lab: Lab, aflnet: Path, subject: Subject, seconds: int, cpu: int) -> Path:
    """Returns its output. Nothing else confines the server, so it gets a network of its own, and
    never runs as root."""
    folder = lab.folder()
    arguments, options = subject.set_up(folder)
    user = NOBODY if os.geteuid() == 0 else None
    for path in [folder, *folder.rglob("*")] if user else []:
        os.chown(path, NOBODY, NOBODY)
    words = ["taskset", "-c", cpu, "unshare", "--map-root-user", "--net", "--pid", "--fork",
             "--kill-child", "sh", "-c", 'ip link set lo up && "$@"', "sh",
             "timeout", "--foreground", "-s", "INT", "-k", 10, seconds,
             aflnet / "afl-fuzz", *USUAL_OPTIONS, *options, *subject.dictionary,
             "-i", subject.seeds, "-o", folder / "out", subject.instrumented, *arguments]
    done = subprocess.run([str(word) for word in words], cwd=folder, user=user, group=user,
                          env=lab.environment | AFL_SETTINGS, stdin=subprocess.DEVNULL,
                          capture_output=True, errors="replace")
    if "Testing aborted by user" not in done.stdout:
        raise SystemExit(f"{done.stdout[-2000:]}{done.stderr[-2000:]}\nAFLNet did not last")
    return folder / "out"


def edges(lab: Lab, target: Words, queue: Path) -> int:
    folder = lab.folder()
    lab.call(lab.slime_pt, "showmap", "-q", "-C", "-i", queue, "-o", "map", "--", *target,
             folder=folder)
    return len((folder / "map").read_text().splitlines())


def compare(lab: Lab, subject: Subject, theirs: Path, their_seconds: int,
            seconds: int) -> list[str | float]:
    target = [subject.plain, *subject.set_up(lab.folder())[0]]
    campaign = Campaign([lab.slime_pt, *subject.dictionary], subject.seeds, target, seconds)
    lab.run([campaign])
    executed = re.search(r"execs_done +: (\d+)", (theirs / "fuzzer_stats").read_text())
    their_rate = int(executed[1] if executed else 0) / their_seconds
    rate = float(campaign.stats()["execs_per_sec"])
    return [subject.name, rate, their_rate, rate / their_rate,
            edges(lab, target, campaign.folder / "out/default/queue"),
            edges(lab, target, theirs / "replayable-queue")]


def parse_options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(prog="python3 -m bench.aflnet", description=__doc__)
    parser.add_argument("--aflnet", type=path, required=True, metavar="DIR",
                        help="its source, with afl-fuzz built")
    for name, program in [("--lightftp", "fftp"), ("--tinydtls", "dtls-server")]:
        parser.add_argument(name, type=path, nargs=2, metavar=("PLAIN", "INSTRUMENTED"),
                            help=f"the two builds of {program}")
    parser.add_argument("--build", type=Path, default=Path("build"), help="where slime-pt is")
    parser.add_argument("--seconds", type=int, default=10, help="for slime-pt")
    parser.add_argument("--aflnet-seconds", type=int, default=300)
    options = parser.parse_args()
    if not options.lightftp and not options.tinydtls:
        parser.error("give --lightftp or --tinydtls, or both")
    return options


def main() -> None:
    options = parse_options()
    subjects = [make(options.aflnet / "tutorials", *builds) for make, builds in
                [(lightftp, options.lightftp), (tinydtls, options.tinydtls)] if builds]
    with tempfile.TemporaryDirectory(prefix="slime-bench-", dir="/dev/shm") as name:
        Path(name).chmod(0o755)
        lab = Lab(options.build, Cache(Path(name)), Path(name))
        outputs = lab.on_each_cpu(lambda subject, cpu: run_aflnet(
            lab, options.aflnet, subject, options.aflnet_seconds, cpu), subjects)
        show(f"slime-pt for {options.seconds} s, and AFLNet for {options.aflnet_seconds} s.",
             ["Server", "slime-pt/s", "AFLNet/s", "Ratio", "slime-pt edges", "AFLNet edges"],
             [compare(lab, subject, output, options.aflnet_seconds, options.seconds)
              for subject, output in zip(subjects, outputs)])


if __name__ == "__main__":
    main()
