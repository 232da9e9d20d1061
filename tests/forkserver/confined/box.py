"""slime-pt on systems that offer different kinds of confinement."""
import json
import os
from pathlib import Path

import pytest

from tests.support.commands import Slime, wait_until

SOURCES = "tests/forkserver/confined/"
# What the system denies, and its version of Landlock.
SYSTEMS = {"open": ("nothing", 99), "docker": ("namespaces", 99), "ubuntu": ("mount", 4),
           "debian-docker": ("namespaces", 2), "debian": ("nothing", 2),
           "no-landlock": ("landlock", 0), "wsl": ("listener", 3),
           "wsl-docker": ("namespaces,listener", 3), "new-wsl-docker": ("namespaces,listener", 99)}
USUAL_SYSTEMS = ["open", "docker", "ubuntu", "debian-docker"]


def on(*boxes):
    """Runs a test on these, each a system and "self" or "user", in place of the usual ones."""
    return pytest.mark.parametrize("box", boxes, indirect=True)


class Box:
    """slime-pt on one system, as one user, in a directory of files that must not change."""

    def __init__(self, slime, system, build):
        denied, abi = SYSTEMS[system]
        self.deny = slime.adopt(build(SOURCES + "deny.c", "-lseccomp"))
        self.unruly = slime.adopt(build(SOURCES + "unruly.c", "-O1"))
        library = slime.adopt(build(SOURCES + "old_landlock.c", "-shared", "-fPIC"))
        self.top, self.directory = slime.directory, slime.directory / "my files"
        for folder in ["my files/deep/er", "home", "tmp"]:
            (self.top / folder).mkdir(parents=True)
        for name in ["kept", "doomed", "moved", "deep/er/file", "../home/dotfile"]:
            (self.directory / name).write_text("kept")
        (self.directory / "input").write_text("?")
        for path in self.top.rglob("*") if slime.user else []:
            os.chown(path, slime.user, slime.user)
        self.words = [denied, slime.path]
        self.env = {"HOME": str(self.top / "home"), "TMPDIR": str(self.top / "tmp"),
                    "LD_PRELOAD": str(library), "LANDLOCK_ABI": str(abi)}
        self.slime = Slime(self.deny, self.directory, slime.user)

    def __call__(self, *words, env=None, **options):
        return self.slime(*self.words, *words, env=self.env | (env or {}), **options)

    def shell(self, script, *arguments, flags=()):
        """The output of a script that must succeed as the target."""
        done = self("run", "--show-output", "--no-heap-check", *flags, "input", "--",
                    "sh", "-ec", script, "sh", *arguments)
        assert done.stdout.endswith("exited with status 0.\n"), done.stdout + done.stderr
        return done.stdout.rpartition("The target")[0]

    def order(self, letter, *arguments, timeout=50000, **options):
        (self.directory / "input").write_text(letter)
        done = self("run", "--json", "--no-heap-check", "-t", timeout, "input", "--", self.unruly,
                    "@@", *arguments, check=None, **options)
        return json.loads(done.stdout)

    def files(self):
        def describe(path):
            status = path.lstat()
            content = path.is_file() and (path.read_bytes(), status.st_mtime_ns)
            return status.st_mode, status.st_uid, content

        return {path: describe(path) for path in self.top.rglob("*")
                if "slime-out" not in path.parts}

    def targets(self):
        def runs_it(process):
            try:
                return (process / "cmdline").read_bytes().startswith(bytes(self.unruly))
            except OSError:
                return False

        return [process for process in Path("/proc").glob("[0-9]*") if runs_it(process)]


@pytest.fixture(params=[f"{name}-{user}" for name in USUAL_SYSTEMS for user in ["self", "user"]])
def box(request, build):
    system, _, user = request.param.rpartition("-")
    box = Box(request.getfixturevalue("user_slime" if user == "user" else "slime"), system, build)
    with box.slime:
        probe = box("run", "input", "--", "true", check=None)
        if "offers neither" in probe.stderr:
            pytest.skip("this kernel has no Landlock")
        yield box
    wait_until(lambda: not box.targets(), timeout=20)
