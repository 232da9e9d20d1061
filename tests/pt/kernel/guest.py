"""A virtual machine with no network: Debian's kernel, busybox, slime-pt and the stand-in PMU."""
import base64
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import BUILD, TIMEOUT, run, start

KERNEL = BUILD / "kernel"
PARAMETERS = "/sys/module/stand_in/parameters"


def make_root(root, files):
    """`files` go to /files, and the libraries that they need to their usual places."""
    for folder in ("bin", "etc", "files"):
        (root / folder).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("init.sh"), root / "init")
    busybox = shutil.copy(shutil.which("busybox"), root / "bin")
    for name in set(run(busybox, "--list").stdout.split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n")
    (root / "usr").mkdir()
    for file in [BUILD / "slime-pt", KERNEL / "overlay.ko", KERNEL / "stand_in.ko", *files]:
        shutil.copy(file, root / "files")
        for library in re.findall(r"(/\S+) \(0x", run("ldd", file, check=None).stdout):
            copy = root / library.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)
    run("chmod", "-R", "a+rX", root)


class Guest:
    def __init__(self, directory, files):
        make_root(directory / "root", files)
        run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 > ../initrd",
            cwd=directory / "root")
        self.console = directory / "console"
        self.qemu = start(
            "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max,la57=off", "-smp", 2, "-m", 512,
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
            "-serial", f"file:{self.console}", "-serial", "stdio",
            "-kernel", KERNEL / "vmlinuz", "-initrd", directory / "initrd",
            "-append", "console=ttyS0 quiet panic=-1 oops=panic mitigations=off no_timer_check "
            "maxcpus=1",  # the second is slow on a busy host, so only one test brings it up
            stdin=subprocess.PIPE, stderr=subprocess.STDOUT)

    def read_line(self):
        ready, _, _ = select.select([self.qemu.stdout], [], [], TIMEOUT)
        line = self.qemu.stdout.readline() if ready else ""
        if not line:
            self.stop()
            pytest.fail(f"the guest does not answer\n{self.console.read_text(errors='replace')}")
        return line.strip()

    def root(self, command, check=0):
        """Run one line of shell. `check` is the status that it must have, or None."""
        print(command, file=self.qemu.stdin, flush=True)
        status, *outputs = self.read_line().split(",")
        out, err = (base64.b64decode(each).decode(errors="replace") for each in outputs)
        assert check in (None, int(status)), f"{command} gave {status}\n{out}\n{err}"
        return subprocess.CompletedProcess(command, int(status), out, err)

    def user(self, command, check=0):
        """The same as an ordinary user, in /tmp/work."""
        line = f"PATH=/files:/bin; mkdir -p /tmp/work; cd /tmp/work; {command}"
        return self.root(f"su user -c {shlex.quote(line)}", check)

    def set(self, **parameters):
        """The stand-in's."""
        self.root("; ".join(f"echo {value} > {PARAMETERS}/{name}"
                            for name, value in parameters.items()))

    def get(self, name):
        return int(self.root(f"cat {PARAMETERS}/{name}").stdout)

    def stop(self):
        self.qemu.kill()
        self.qemu.wait()
