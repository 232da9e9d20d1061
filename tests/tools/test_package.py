"""The demo, and what `make install` and `make deb` deliver."""
import re
import shutil

import pytest

from tests.support.commands import BUILD, ROOT, run
from tests.tools.sprite import SPRITE, SPRITE_SEEDS


def make(*words):
    """Never rebuilds the program, which other tests are running."""
    return run("make", "-s", f"BUILD={BUILD}", "-o", BUILD / "slime-pt", *words, cwd=ROOT,
               env={"MAKEFLAGS": ""}).stdout


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def finds_the_bug(program, directory):
    shutil.copy(SPRITE, directory)
    run(program, "--until-crash", "-i", SPRITE_SEEDS, "--", "./sprite", "@@", cwd=directory)
    run(program, "report", cwd=directory)
    return "segv" in (directory / "slime-out/report.html").read_text()


def test_demo_shows_the_crash(tmp_path):
    shown = make("demo", f"DEMO_OUTPUT={tmp_path}/demo")
    assert "segv" in shown and re.search(r"sprite\+0x[0-9a-f]+", shown)


def packages_for(*words):
    plan = make("--dry-run", *words)
    return set(re.search(r"--no-install-recommends (.*); fi", plan)[1].split())


@pytest.mark.wide
def test_deps_installs_what_the_goals_need():
    building = packages_for("deps", "demo", "CC=clang")
    assert {name for name in building if not re.fullmatch("lib.*-dev", name)} == {"clang", "make"}
    assert packages_for("deps", "all", "CC=gcc") ^ building == {"clang", "gcc", "libc6-dev"}
    testing = packages_for("deps", "test")
    assert testing > building | {"afl++", "python3-pytest"} and packages_for("deps") == testing
    for group, goal in [("wide", "test-wide"), ("lint", "lint-tidy"), ("bench", "bench-maze")]:
        assert packages_for("deps", goal) == packages_for(f"deps-{group}") > testing


@pytest.mark.parametrize("words, shown", [([], r"  CC +\S+/alloc.o\n"), (["-s"], ""),
                                          (["V=1"], r".* -c util/alloc.c .*\n")])
def test_the_build_is_quiet(tmp_path, words, shown):
    done = run("make", "--no-print-directory", *words, f"BUILD={tmp_path}",
               tmp_path / "plain/util/alloc.o", cwd=ROOT, env={"MAKEFLAGS": "", "V": ""})
    assert re.fullmatch(shown, done.stdout)


def test_install_and_uninstall(tmp_path):
    places = [f"DESTDIR={tmp_path}/staging area", "PREFIX=/opt/x"]
    prefix = tmp_path / "staging area/opt/x"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin/other").touch()
    make("install", *places)
    assert files_under(prefix) >= {"bin/slime-pt", "share/man/man1/slime-pt.1",
                                   "share/bash-completion/completions/slime-pt",
                                   "share/doc/slime-pt/examples/fuzz.sbatch"}
    make("uninstall", *places)
    assert files_under(tmp_path) == {"staging area/opt/x/bin/other"}


@pytest.mark.wide
def test_the_debian_package(tmp_path):
    package = tmp_path / "slime-pt.deb"
    make("deb", f"DEB={package}")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    needed = re.findall(r"NEEDED +lib([A-Za-z]+)", run("objdump", "-p", BUILD / "slime-pt").stdout)
    assert "Zydis" in needed
    for library in set(needed) - {"m"}:
        assert f"lib{library.lower()}" in depends
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert str(ROOT).encode() not in (tmp_path / "root/usr/bin/slime-pt").read_bytes()
    assert finds_the_bug(tmp_path / "root/usr/bin/slime-pt", tmp_path)


@pytest.mark.wide
def test_installed_from_a_clone_that_is_gone(tmp_path):
    run("git", "clone", ROOT.as_uri(), tmp_path / "clone")
    run("make", "install", f"PREFIX={tmp_path}/prefix", cwd=tmp_path / "clone", timeout=900)
    shutil.rmtree(tmp_path / "clone")
    assert finds_the_bug(tmp_path / "prefix/bin/slime-pt", tmp_path)


def helps(slime):
    """The --help of each command, by the words that name it."""
    main = slime("--help").stdout
    names = re.findall(r"^  (\w+) ", main.partition("\nCommands")[2].partition("\n\n")[0], re.M)
    assert {"status", "report", "showmap"} <= set(names)
    return {(): main} | {(name,): slime(name, "--help").stdout for name in names}


def options_in(text):
    return {word for line in re.findall(r"^  (-.*?)  ", text, re.M)
            for word in line.replace(",", "").split() if word.startswith("-")}


def test_the_manual_has_every_command_and_option(slime):
    shown = run("groff", "-man", "-Tascii", "-P-cbu", "-ww", BUILD / "slime-pt.1")
    assert shown.stderr == ""
    for words, text in helps(slime).items():
        assert " ".join(("slime-pt", *words)) in shown.stdout
        assert options_in(text) <= set(shown.stdout.replace(",", " ").split())


def complete(*words):
    script = ('. tools/package/completion.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_slime_pt "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"')
    done = run("bash", "-c", script, "bash", BUILD / "slime-pt", *words, cwd=ROOT)
    assert done.stderr == ""
    return set(done.stdout.split())


def test_completion(slime):
    for words, text in helps(slime).items():
        assert complete(*words, "-") == options_in(text)
    assert complete("s") == {"showmap", "status"}
    assert complete("--tracer", "pt") == {"pt", "pt-emulated"}
    assert complete("showmap", "--reset", "=", "") == {"auto", "fork"}
    assert "readelf" in complete("-i", "seeds", "--", "reade")
    assert complete("--", "readelf", "-") == complete("-i", "") == set()
