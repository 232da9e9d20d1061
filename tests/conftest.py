"""Fixtures for tests of whole commands, and the collection of the cmocka programs."""
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from bench import samples
from tests.support.commands import BUILD, NOBODY, ROOT, Slime, require, run


class UnitProgram(pytest.Item):
    """One cmocka program. It exits 77 to be skipped."""

    def runtest(self):
        program = BUILD / self.path.relative_to(ROOT).with_suffix("")
        if not program.exists():
            pytest.fail(f"{program} is not built: run `make test`", pytrace=False)
        done = run(program, cwd=ROOT, env={"SLIME_BUILD": str(BUILD)}, check=None, timeout=300)
        if done.returncode == 77:
            pytest.skip(done.stdout + done.stderr)
        if done.returncode != 0:
            pytest.fail(f"status {done.returncode}\n{done.stdout}{done.stderr}", pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


class UnitSource(pytest.File):
    def collect(self):
        yield UnitProgram.from_parent(self, name=self.path.stem)


def pytest_collect_file(file_path, parent):
    if file_path.match("tests/*/test_*.c"):
        return UnitSource.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that is marked every(N) has its first case and every Nth after it run by default."""
    counts = Counter()
    for item in items:
        every = item.get_closest_marker("every")
        if every and not item.get_closest_marker("wide"):
            if counts[item.function] % every.args[0]:
                item.add_marker("wide")
            counts[item.function] += 1


def pytest_configure(config):
    config.option.markexpr = config.option.markexpr or "not wide"


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        def count(*kinds):
            return sum(len(reporter.stats.get(kind, [])) for kind in kinds)

        reporter.write_line(f"{count('passed')} passed, {count('failed', 'error')} failed, "
                            f"{count('skipped')} skipped")


@pytest.fixture
def slime(tmp_path):
    """The real command, working in tmp_path. See Slime."""
    with Slime(BUILD / "slime-pt", tmp_path) as command:
        yield command


@pytest.fixture
def user_slime():
    """The same as an ordinary user, working in `user_slime.directory`. That user may be unable
    to read the checkout or tmp_path: `user_slime.adopt(path)` copies a file or folder over."""
    with tempfile.TemporaryDirectory(prefix="slime-user-") as name:
        home = Path(name)
        (home / "work").mkdir()
        user = NOBODY if os.geteuid() == 0 else None
        if user:
            os.chown(home, user, user)
            os.chown(home / "work", user, user)
        with Slime(shutil.copy(BUILD / "slime-pt", home), home / "work", user) as command:
            yield command


@pytest.fixture(scope="session")
def namespaces():
    """Skips a test that cannot pass where targets are confined by Landlock and seccomp."""
    report = json.loads(run(BUILD / "slime-pt", "doctor", "--json", check=None).stdout)
    if report["confinement"]["kind"] != "namespaces":
        pytest.skip("user namespaces are denied here")


@pytest.fixture(scope="session")
def build():
    """build("tests/x/programs/a.c", "-O2", "-static", compiler="gcc", name="a") is the path of
    that program. It is compiled again only when a file in the source's folder changes. `compiler`
    may have several words, as in "go build". The test is skipped if it is not installed."""
    def compile_program(source, *flags, compiler="clang", name=None):
        source = ROOT / source
        tool, *verb = compiler.split()
        words = [require(tool), *verb]
        key = hashlib.sha256(repr([words, str(source), [*map(str, flags)], name]).encode())
        for path in sorted(filter(Path.is_file, source.parent.iterdir())):
            key.update(path.read_bytes())
        directory = BUILD / "fixtures" / key.hexdigest()[:16]
        directory.mkdir(parents=True, exist_ok=True)
        program = directory / (name or source.stem)
        with open(directory / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                run(*words, "-o", directory / ".partial", source, *flags, cwd=ROOT, timeout=300)
                (directory / ".partial").rename(program)
        return program

    return compile_program


@pytest.fixture(scope="session")
def stock():
    """stock("jhead") is the path of an installed program; without it the test is skipped."""
    return require


@pytest.fixture
def sample(tmp_path):
    """sample("jpg") is a small valid file, alone in its folder, so `.parent` serves as seeds.
    bench/samples.py lists the kinds."""
    return lambda kind: samples.write(kind, tmp_path / f"seeds-{kind}")
