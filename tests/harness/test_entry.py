"""--entry calls any function of a program or a library."""
import re
import shutil

import pytest

from tests.harness.harnesses import PROGRAMS, UNTIL_CRASH, bugs, fuzz, make, run_once
from tests.support.campaigns import write_seeds
from tests.support.commands import read_stats, run


def tool(build, *flags):
    return build(PROGRAMS + "tool.cc", "-O1", *flags, compiler="clang++")


def strip(program, directory, name):
    """A stripped copy, and the address of the function whose symbol holds `name`."""
    address = re.search(rf"^0*(\w+) T \S*{name}\S*$", run("nm", program).stdout, re.M)[1]
    run("strip", "-o", directory / "stripped", program)
    return directory / "stripped", f"0x{address}"


def aborts(*command):
    return run(*command, cwd="/", check=None).returncode in (-6, 134)


def test_the_function_is_called_in_the_programs_state(slime, build, tmp_path):
    program, address = strip(tool(build), tmp_path, "format5parse")
    words = ["--entry", address, "--", program, "@@"]
    instance, said = fuzz(slime, [b"other", b"FMT1 text"], *UNTIL_CRASH, *words)
    [bug] = bugs(instance)
    assert (bug["kind"], bug["called"], bug["input"][:1]) == ("abort", address, b"B")
    assert "in place of main" not in said

    shutil.rmtree(tmp_path / "seeds")
    assert "called directly" in run("bash", "-c", bug["command"], check=2).stdout
    assert aborts("sh", "-c", bug["standalone"])
    assert "in place of main" not in slime("-o", "out", "-E", 100, *words).stderr


@pytest.mark.every(2)
@pytest.mark.parametrize("way", ["fork", "exec"])
def test_the_function_may_be_reached_in_another_process(slime, build, way):
    command = ([tool(build, "-DFORKS"), "@@"] if way == "fork" else
               ["sh", "-c", '"$0" /dev/null; "$0" "$1"; true', tool(build), "@@"])
    instance, said = fuzz(slime, [b"FMT1 text"], *UNTIL_CRASH, "--entry", "format::parse", "--",
                          *command)
    [bug] = bugs(instance)
    assert (bug["kind"], bug["input"][:1]) == ("abort", b"B")
    assert "in place of main" not in said
    assert read_stats(instance)["mode"] == "usual"
    assert "called directly" in run("bash", "-c", bug["command"], check=2).stdout


def test_an_exception_goes_to_the_programs_handler(slime, build, tmp_path):
    seed = write_seeds(tmp_path / "seeds", b"FMT1") / "seed0"
    words = ["--entry", "format::parse", "--reach-with", seed, "--", tool(build), "@@"]
    assert run_once(slime, b"T", *words)["status"] == 3
    assert run_once(slime, b"x", *words)["plain"] == "exited with status 0"


@pytest.mark.every(2)
@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_function_that_is_not_reached_takes_the_place_of_main(slime, build, tmp_path, flags):
    program, address = strip(tool(build, *flags), tmp_path, "never_called")
    instance, said = fuzz(slime, [b"x"], *UNTIL_CRASH, "--entry", address, "--", program, "@@")
    assert "in place of main()" in said
    [bug] = bugs(instance)
    assert bug["input"] == b"N"
    assert "standalone" not in bug if flags else aborts("sh", "-c", bug["standalone"])


@pytest.mark.every(2)
@pytest.mark.parametrize("flags", [[], ["-shared", "-fPIC"]], ids=["program", "library"])
def test_the_command_without_slime_pt_finds_the_function_in_the_next_build(slime, build, flags):
    shutil.copy(tool(build, *flags), slime.directory / "tool")
    report = run_once(slime, b"N", "--entry", "never_called", "--", "./tool", "@@")
    shutil.copy(tool(build, "-O0", *flags), slime.directory / "tool")
    assert aborts("sh", "-c", report["standalone"])
    (slime.directory / "one").write_text("harmless")
    run("sh", "-c", report["standalone"])


@pytest.mark.parametrize("wrapper", [["env"], ["timeout", "100"]])
def test_a_function_of_a_library_that_the_program_loads(slime, stock, wrapper):
    words = ["--entry", "xmlReadFile", "--", *wrapper, stock("xmllint"), "@@"]
    report = run_once(slime, b"a", *words)  # it takes a second pointer, not a size
    assert (report["outcome"], report["called"]) == ("crash", "xmlReadFile")
    assert any("xmllint" in frame["name"] for frame in report["stack"])


@pytest.mark.parametrize("words, message", [
    (["--entry", "missing"], "has a function missing"),
    (["--entry", "0x1"], "has no code at 0x1"),
    (["--reach-with", "none"], "needs --entry")])
def test_a_bad_entry_is_explained(slime, build, words, message):
    for program in (tool(build), make(build, "record.c", "library")):
        assert message in slime(*words, "-E", 1, "--", program, "@@", check=1).stderr
    assert not (slime.directory / "slime-out").exists()


def test_a_library_that_cannot_be_called_is_explained(slime, build):
    flags = ["-shared", "-fPIC"]
    library = build(PROGRAMS + "tool.cc", *flags, compiler="clang++", name="libtool.so")
    assert "--entry" in slime("-E", 1, "--", library, check=1).stderr
    broken = build(PROGRAMS + "record.c", *flags, "-Dputs=absent", name="libbroken.so")
    assert "undefined symbol: absent" in slime("-E", 1, "--", broken, check=1).stderr
