"""Campaigns on tests/fuzz/fixable/patient.c, which is rebuilt between them."""
import json
import shutil

from tests.support.campaigns import write_seeds
from tests.support.commands import ROOT, wait_until

SOURCE = "tests/fuzz/fixable/patient.c"


def line_of(comment):
    lines = (ROOT / SOURCE).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line]
    return number


class Patient:
    """The program ./patient in the working directory of `slime`, and its output directory `out`."""

    def __init__(self, slime, build):
        self.slime, self.build, self.home = slime, build, slime.directory

    def compile(self, *flags, mended="", padding=1):
        program = self.build(SOURCE, "-w", "-O1", "-g", f'-DMENDED="{mended}"',
                             f"-DPADDING={padding}", *flags, compiler="gcc")
        (self.home / "patient").unlink(missing_ok=True)
        shutil.copy(program, self.home / "patient")

    def find(self, *orders, flags=(), arguments=()):
        """Fuzz from a harmless seed and one for each order, until the bugs have been measured."""
        def is_done():
            self.resume("-i", "seeds", *flags, arguments=arguments, check=None)
            reports = self.reports().values()
            return reports and all("steady" in report for report in reports)

        write_seeds(self.home / "seeds", b"calm", *(f"{x}key and more".encode() for x in orders))
        wait_until(is_done)

    def resume(self, *flags, arguments=(), check, env=None):
        return self.slime("-o", "out", "-E", 1, "--no-solver", "--fail-on-bug", *flags, "--",
                          "./patient", *arguments, "@@", check=check, env=env)

    def status(self, directory="out"):
        return json.loads(self.slime("status", "--json", directory).stdout)

    def reports(self, folder="bugs"):
        return {path.parent: json.loads(path.read_text())
                for path in sorted(self.home.glob(f"out/*/{folder}/*/report.json"))}

    def only(self, folder="bugs"):
        [(directory, report)] = self.reports(folder).items()
        return directory, report
