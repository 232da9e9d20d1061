"""examples/fuzz.sbatch on a real Slurm cluster. `make test-slurm` gives it its namespaces."""
import getpass
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import BUILD, ROOT, run, wait_until

SCRIPT = ROOT / "examples/fuzz.sbatch"

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2 RealMemory=8192
PartitionName=all Nodes=ALL Default=YES
"""


def output(*command):
    return run(*command).stdout.strip()


@pytest.fixture
def cluster(monkeypatch):
    assert os.getpid() == 1, "run this through `make test-slurm`"
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}:/usr/sbin")
    socket.sethostname("localhost")
    output("ip", "link", "set", "lo", "up")
    # With no address but 127.0.0.1, getaddrinfo() tells Slurm that there is no IPv4.
    output("ip", "address", "add", "127.0.0.2/8", "dev", "lo")

    home = Path(tempfile.mkdtemp(prefix="slurm-"))  # short, since it holds sockets
    (home / "spool").mkdir()
    (home / "slurm.conf").write_text(CONFIGURATION.format(user=getpass.getuser(), home=home))
    (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # needs no systemd
    monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
    output("mungekey", "--keyfile", home / "munge.key")
    files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
    daemons = [subprocess.Popen(["munged", "-Ff", f"--socket={home}/munge.socket", *files])]
    wait_until((home / "munge.socket").exists)
    daemons += [subprocess.Popen([name, "-D"]) for name in ("slurmctld", "slurmd")]
    wait_until(lambda: output("sinfo", "-h", "-o", "%T") == "idle")
    yield
    for daemon in reversed(daemons):
        daemon.terminate()
        daemon.wait()
    shutil.rmtree(home)


def instances(directory, state, executions=0):
    """The two instances by name, once both are in that state and past that many executions."""
    done = run("slime-pt", "status", "--json", directory, check=None)
    found = json.loads(done.stdout)["instances"] if done.returncode == 0 else []
    found = {each["name"]: each for each in found
             if each["state"] == state and each["execs_done"] > executions}
    return found if len(found) == 2 else None


def queue_files(directory):
    return set(directory.glob("*/queue/id:*"))


def test_two_tasks_share_finds_and_survive_a_requeue(cluster, tmp_path):
    shared = tmp_path / "shared out"
    job = output("sbatch", "--parsable", "--ntasks=2", f"--chdir={tmp_path}", SCRIPT,
                 "-o", shared, "--", shutil.which("readelf"), "-a", "@@")
    assert set(wait_until(lambda: instances(shared, "running", 1000))) == {"task-0", "task-1"}
    wait_until(lambda: any(shared.glob("*/queue/id:*,sync:*")))

    output("scontrol", "requeuehold", job)
    before = wait_until(lambda: instances(shared, "stopped"))
    saved = queue_files(shared)
    wait_until(lambda: output("squeue", "-h", "-o", "%T") == "PENDING")
    # Slurm rejects a job that starts in the second in which it was stopped.
    output("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    output("scontrol", "release", job)
    wait_until(lambda: instances(shared, "running",
                                 max(each["execs_done"] for each in before.values())))

    output("scancel", job)
    after = wait_until(lambda: instances(shared, "stopped"))
    assert after.keys() == before.keys()
    for name in after:
        rows = (shared / name / "plot_data").read_text().splitlines()[1:]
        executions = [int(row.split(",")[11]) for row in rows]
        assert executions == sorted(executions) and executions[-1] > before[name]["execs_done"]
    assert saved <= queue_files(shared)
