"""Runs commands for tests: with a time limit, and with their output in any failure."""
import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SLIME_BUILD", ROOT / "build")).resolve()
NOBODY = 65534
TIMEOUT = 120  # seconds; only there to end a test that has hung


def require(name):
    """The path of an installed program. Skips the test if there is none."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def start(*words, env=None, text=True, **options):
    """Popen in a new session, with pipes for output. `env` adds to the environment."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AFL_")}
    defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                "errors": "backslashreplace" if text else None, "start_new_session": True}
    return subprocess.Popen([str(word) for word in words], env=inherited | (env or {}),
                            **defaults | options)


def run(*words, check=0, timeout=TIMEOUT, input=None, **options):
    """Run to the end and return a CompletedProcess. `check` is the exit status that the command
    must have, or None for any. Other options are those of start()."""
    if input is not None:
        options["stdin"] = subprocess.PIPE
    process = start(*words, **options)
    try:
        out, err = process.communicate(input, timeout)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        out, err = process.communicate(timeout=TIMEOUT)
        pytest.fail(f"{shlex.join(process.args)} took over {timeout} s\n{out}\n{err}")
    if check is not None and process.returncode != check:
        pytest.fail(f"{shlex.join(process.args)} gave status {process.returncode}, not {check}\n"
                    f"{out}\n{err}")
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def wait_until(condition, timeout=TIMEOUT):
    """Poll `condition` and return its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(0.02)
    return value


def read_stats(instance):
    """The fuzzer_stats of an instance's folder, such as out/default, as a dict of strings."""
    lines = (Path(instance) / "fuzzer_stats").read_text().splitlines()
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}


class Slime:
    """slime("showmap", "-i", path, ..., check=2) runs slime-pt, with the options of run().
    slime.start(...) leaves it running, until the end of the test at most."""

    def __init__(self, path, directory, user=None):
        self.path = Path(path)
        self.directory = directory
        self.user = user
        self.options = {"cwd": directory}
        if user:
            self.options |= {"user": user, "group": user, "extra_groups": []}
        self.started = []

    def __call__(self, *words, **options):
        return run(self.path, *words, **self.options | options)

    def start(self, *words, **options):
        self.started.append(start(self.path, *words, **self.options | options))
        return self.started[-1]

    def adopt(self, path):
        """Copy a file or folder into the working directory, as this user's own."""
        copy = self.directory / Path(path).name
        (shutil.copytree if Path(path).is_dir() else shutil.copy)(path, copy)
        if self.user:
            for each in [copy, *copy.rglob("*")]:
                os.chown(each, self.user, self.user)
        return copy

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
