"""`coverage`: its figures, its formats, its questions, and the build that they belong to."""
import ctypes
import json
import os
import re
import select
import shutil

import pytest

from bench.tracefiles import read_drcov, read_lcov
from tests.forkserver.confined.box import Box
from tests.support.campaigns import await_true, fuzz_until, saved, stop, write_seeds
from tests.support.commands import BUILD, ROOT, Slime, require, run
from tests.support.debug_files import line_of, split
from tests.tools.sprite import SPRITE, SPRITE_SEEDS

SOURCES = ROOT / "tests/tools/covered"
WAYS, LIBRARY, SHAPES = (SOURCES / name for name in ("ways.c", "library.c", "shapes.cc"))
INPUTS = [b"abcd", b"b...", b"c...", b"d...", b"e...", b"fv..", b"g..."]
IN_OPEN = 0x20


def compile_ways(directory, *flags):
    directory.mkdir(exist_ok=True)
    run("gcc", "-g", *flags, "-shared", "-fPIC", LIBRARY, "-o", "libways.so", cwd=directory)
    run("gcc", "-g", *flags, WAYS, "-L.", "-lways", "-Wl,-rpath,$ORIGIN", "-o", "ways",
        cwd=directory)
    return directory / "ways"


def only_seeds(slime, seeds, *words, out="slime-out", **options):
    """A campaign whose queue is its seeds."""
    slime("-E", 1, "-i", seeds, "-o", out, "--no-solver", "--no-heap-check", *words, **options)
    return slime.directory / out


def with_start_up(slime, seeds, *words):
    """A campaign that has run until it has stored the target's start-up."""
    out = slime.directory / "slime-out"
    fuzz_until(slime, (out / "default/start_up_builds").exists, "-i", seeds, "--no-heap-check",
               *words)
    return out


@pytest.fixture(scope="module")
def ways(tmp_path_factory):
    return compile_ways(tmp_path_factory.mktemp("ways"))


@pytest.fixture(scope="module")
def campaign(ways, tmp_path_factory):
    directory = tmp_path_factory.mktemp("campaign")
    with Slime(BUILD / "slime-pt", directory) as slime:
        return only_seeds(slime, write_seeds(directory / "seeds", *INPUTS, b"x"), "--", ways, "@@")


def lcov(slime, *words, **options):
    return read_lcov(slime("coverage", "--format", "lcov", *words, **options).stdout)


def report(slime, *words, **options):
    return json.loads(slime("coverage", "--format", "json", *words, **options).stdout)


def reached(found):
    return {function["name"] for module in found["modules"] for function in module["functions"]
            if function["reached"]}


def assert_gcov_agrees(ours, instrumented, inputs):
    for path in inputs:
        run(instrumented, path, check=None)
    captured = run(require("lcov"), "-q", "-c", "-d", instrumented.parent, "-o", "-")
    lines, functions = read_lcov(captured.stdout)
    for place, hit in lines.items():
        path, number = place.split(":")
        is_label = (ROOT / path).read_text().splitlines()[int(number) - 1].endswith(":")
        assert is_label or ours[0][place] == hit, place
    assert len(functions) > 5 and functions.items() <= ours[1].items()


def test_lines_and_functions_are_those_of_gcov(slime, ways, tmp_path):
    corpus = write_seeds(tmp_path / "corpus", *INPUTS)
    ours = lcov(slime, corpus, "--", ways, "@@")
    assert not ours[0][line_of(WAYS, "no input passes")] and ours[0][line_of(LIBRARY, "a v")]
    assert_gcov_agrees(ours, compile_ways(tmp_path / "gcov", "--coverage"), corpus.iterdir())


def test_the_stored_lines_of_a_campaign_are_those_of_gcov(slime, build, tmp_path):
    source = ROOT / "examples/sprite.c"
    slime("-E", 3000, "-i", SPRITE_SEEDS, "--", build(source, "-g", compiler="gcc"), "@@")
    run("gcc", "--coverage", source, "-o", "sprite", cwd=tmp_path)
    assert_gcov_agrees(lcov(slime), tmp_path / "sprite", saved(tmp_path / "slime-out/default"))


def test_genhtml_reads_the_tracefile(slime, campaign, tmp_path):
    assert not slime("coverage", campaign, "--format", "lcov", "-o", "all.info").stdout
    done = run(require("genhtml"), "--branch-coverage", "-o", "html", "all.info", cwd=tmp_path)
    lines, _ = read_lcov((tmp_path / "all.info").read_text())
    assert f"({sum(lines.values())} of {len(lines)} lines)" in done.stdout and not done.stderr
    assert re.search(r"\(\d+ of \d+ branches\)", done.stdout)
    assert "large_and_unused" in next(tmp_path.glob("html/**/ways.c.func.html")).read_text()


def test_the_table(slime, campaign):
    done = slime("coverage", campaign)
    above, _, unreached = done.stdout.partition("never reached")
    assert re.search(rf"\d+ of \d+ +\d+ of \d+  dispatch at {WAYS}:\d+\n", above)
    assert re.search(r"%.* libways\.so\n", above) and not done.stderr
    assert re.findall(r"\d  (\w+)", unreached)[0] == "large_and_unused"
    assert "library_unused in libways.so" in unreached and "read_options" not in unreached


def test_a_stripped_program_has_addresses_and_no_lines(slime):
    only_seeds(slime, SPRITE_SEEDS, "--", SPRITE, "@@")
    assert re.search(r"of \d+  sprite\+0x\w+\n", slime("coverage").stdout)
    done = slime("coverage", "--format", "lcov", "-o", "x.info", check=1)
    assert "line tables" in done.stderr and not (slime.directory / "x.info").exists()
    stuck = report(slime)["stuck"][0]
    for address, count in (stuck["address"], stuck["inputs"]), (stuck["missed"], 0):
        assert len(slime("coverage", "--reaching", f"sprite+{address:#x}").stdout.split()) == count


def test_a_separate_debug_file_gives_the_same_lines(slime, ways, campaign, tmp_path):
    shutil.copy(ways.parent / "libways.so", tmp_path)
    stripped, *_ = split(ways, tmp_path, "link")
    assert lcov(slime, campaign, "--", stripped, "@@") == lcov(slime, campaign)


@pytest.mark.parametrize("flags, base", [("-pie", 0), ("-no-pie", 0x400000)])
def test_drcov_has_the_code_that_ran(slime, tmp_path, flags, base):
    program = tmp_path / "ways"
    run("gcc", flags, WAYS, LIBRARY, "-o", program)
    words = [write_seeds(tmp_path / "corpus", *INPUTS), "--", program, "@@"]
    modules = read_drcov(slime("coverage", "--format", "drcov", *words, text=False).stdout)
    start, end, blocks = modules[str(program)]
    assert base in (0, start) and all(offset + size <= end - start for offset, size in blocks)
    ran = {base + offset + i for offset, size in blocks for i in range(size)}
    symbols = {name: int(address, 16) for address, name
               in re.findall(r"(\w+) [tT] (\w+)", run("nm", program).stdout)}
    assert symbols["by_pointer"] in ran and symbols["after_bailing_out"] not in ran
    edges = slime("showmap", "--addresses", "-C", "-i", *words).stdout
    assert {int(address, 16) for address in re.findall(r"\bways\+(\w+)", edges)} <= ran


def test_against_shows_what_only_one_side_reaches(slime, campaign, tmp_path):
    fewer = write_seeds(tmp_path / "fewer", *(x for x in INPUTS if x != b"e..."), b"z")
    text = slime("coverage", campaign, "--against", fewer).stdout
    assert re.findall(r"\d  (\w+) at .*\(new\)", text) == ["by_pointer"]
    assert "dispatch" in text and "read_options" not in text
    assert reached(report(slime, fewer, "--against", campaign)) <= {"dispatch"}
    _, functions = lcov(slime, campaign, "--against", fewer)
    assert [name for name, hit in functions.items() if hit] == ["by_pointer"]
    assert slime("coverage", campaign, "--against", campaign).stdout.count("nothing") == 2


def test_against_a_campaign_with_other_arguments_or_another_build(slime, ways, campaign, tmp_path):
    seeds = campaign.parent / "seeds"
    loud = only_seeds(slime, seeds, "--", ways, "--loud", "@@", out="loud")
    assert lcov(slime, loud, "--against", campaign)[0][line_of(WAYS, "only with the option")]
    other = only_seeds(slime, write_seeds(tmp_path / "one", b"e..."), "--",
                       compile_ways(tmp_path / "optimized", "-O1"), "@@", out="other")
    found = report(slime, campaign, "--against", other)
    assert "ascending" in reached(found) and "by_pointer" not in reached(found)
    assert "its queue runs under the command of" in found["notes"][0]


@pytest.mark.parametrize("name, letters", [
    ("by_pointer", "e"), ("library_entry", "f"), ("folded_in", "g"), ("ascending", "a"),
    ("crashes", "x"), ("after_bailing_out", ""), ("read_options", "abcdefgx"),
    (line_of(LIBRARY, "a v follows"), "f"), (os.path.basename(line_of(WAYS, "inside the")), "g")],
    ids=os.path.basename)
def test_reaching_lists_the_inputs(slime, ways, tmp_path, name, letters):
    write_seeds(tmp_path / "corpus", *INPUTS, b"x")
    paths = slime("coverage", "corpus", "--reaching", name, "--", ways, "@@").stdout.split()
    assert "".join((tmp_path / path).read_text()[0] for path in paths) == letters
    assert all(path.startswith("corpus/seed") for path in paths)


def test_reaching_finds_a_campaigns_crashes_too(slime, campaign):
    assert report(slime, campaign, "--reaching", "crashes")["inputs"][0] == str(
        saved(campaign / "default", "crashes")[0])


@pytest.mark.parametrize("name, seeds", [
    ("area", ["seed0"]), ("geometry::Square::area(int)", ["seed0"]), ("twice", ["seed1"]),
    ("twice<int>", []), ("_ZN8geometry5twiceIlEET_S1_", ["seed1"]),
    (line_of(SHAPES, "the handler"), ["seed0"])], ids=lambda value: str(value)[-20:])
def test_reaching_in_cxx(slime, build, tmp_path, name, seeds):
    corpus = write_seeds(tmp_path / "corpus", b"t", b"w", b"z")
    found = report(slime, corpus, "--reaching", name, "--", build(SHAPES, "-g", compiler="g++"))
    assert found["inputs"] == [str(corpus / seed) for seed in seeds]


@pytest.mark.parametrize("words, message", [
    (["--reaching", "pointer"], "no function"), (["--reaching", "ays.c:20"], "no code from ays.c"),
    (["--reaching", "ways.c:1"], "the next is at line 15"), (["--against", "gone"], "No such file"),
    (["--reaching", "main", "--format", "lcov"], "--reaching lists inputs"),
    (["-o", "gone/file"], "gone")])
def test_mistakes_are_named(slime, campaign, words, message):
    done = slime("coverage", campaign, *words, check=1)
    assert message in done.stderr and not done.stdout


def test_what_is_no_campaign(slime, tmp_path):
    assert "No such file" in slime("coverage", check=1).stderr
    assert "holds no campaign" in slime("coverage", ".", check=1).stderr
    assert "-- ./target @@" in slime("coverage", write_seeds(tmp_path / "c", b"a"), check=1).stderr


@pytest.mark.parametrize("records_builds", [True, False], ids=["now", "format 1"])
def test_a_replaced_build_is_measured_again_or_refused(slime, tmp_path, records_builds):
    program = compile_ways(tmp_path)
    out = only_seeds(slime, write_seeds(tmp_path / "seeds", *INPUTS), "--", "./ways", "@@")
    if not records_builds:
        (out / "default/builds").unlink()
    # One byte differs, so every stored edge still fits the code.
    content = program.read_bytes()
    assert content.count(b"\x3c\x6b") == 1  # cmp al, 'k'
    program.write_bytes(content.replace(b"\x3c\x6b", b"\x3c."))
    assert lcov(slime, out, cwd="/")[0][line_of(WAYS, "no input passes")]
    assert "changed since its coverage was stored" in slime("report", "--stdout").stdout

    program.write_bytes(b"")
    assert "cannot be run again" in slime("coverage", check=1).stderr
    page = slime("report", "--stdout").stdout
    assert "A module is left out" in page and "dispatch" not in page and "library_entry" in page


@pytest.mark.parametrize("records_builds", [True, False], ids=["now", "format 1"])
def test_the_report_has_no_figures_for_a_rebuilt_module(slime, tmp_path, records_builds):
    out = only_seeds(slime, write_seeds(tmp_path / "seeds", *INPUTS), "--", compile_ways(tmp_path),
                     "@@")
    if not records_builds:
        (out / "default/builds").unlink()
        (tmp_path / "ways").touch()
        assert "dispatch" in slime("report", "--stdout").stdout
    compile_ways(tmp_path, "-O1")
    page = slime("report", "--stdout").stdout
    assert "ways has changed" in page and "No coverage is shown" in page


def test_a_stored_start_up_is_read_and_nothing_is_run(slime, tmp_path):
    program = compile_ways(tmp_path)
    with_start_up(slime, write_seeds(tmp_path / "seeds", *INPUTS), "--", program, "@@")
    program.chmod(0o644)
    found = report(slime)
    assert not found["notes"] and "read_options" in reached(found)
    done = slime("report", "--stdout")
    before, _, unreached = done.stdout.partition("id=unreached")
    assert "read_options" in before and "read_options" not in unreached and not done.stderr

    program.chmod(0o755)
    slime("-i", "-", "-E", 1, "--", program, "--loud", "@@")
    assert lcov(slime)[0][line_of(WAYS, "only with the option")]


def test_the_report_never_starts_the_stored_command(slime, ways, tmp_path):
    script = tmp_path / "script"
    script.write_text(f'exec {ways} "$1"')
    out = only_seeds(slime, write_seeds(tmp_path / "seeds", b"e"), "--", "sh", script, "@@")
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init(), "rb") as events:
        libc.inotify_add_watch(events.fileno(), bytes(script), IN_OPEN)
        for name in "builds", "edges":
            slime("report")
            (out / "default" / name).unlink()
        slime("report")
        assert not select.select([events], [], [], 0)[0]
        slime("coverage")
        assert select.select([events], [], [], 0)[0]


@pytest.mark.wide
def test_a_running_campaigns_real_input_file_is_left_to_it(slime, build, ways):
    box = Box(slime, "docker", build)
    path, out = box.top / "input", box.directory / "slime-out"
    script = box.top / "script"
    script.write_text(f"exec {ways} {path}")
    process = box.slime.start(*box.words, "-V", 100, "-f", path, "--", "sh", script, env=box.env)
    await_true(process, (out / "default/builds").exists)
    done = box("coverage", "--reaching", "main", check=1)
    assert f"the running campaign keeps its input at {path}" in done.stderr
    stop(process)
    assert box("coverage", "--reaching", "main").stdout


def test_a_link_to_another_build_is_noticed(slime, ways, tmp_path):
    (tmp_path / "latest").symlink_to(ways)
    with_start_up(slime, write_seeds(tmp_path / "seeds", *INPUTS), "--", "./latest", "@@")
    (tmp_path / "latest").unlink()
    (tmp_path / "latest").symlink_to(compile_ways(tmp_path / "new", "-O1"))
    found = report(slime)
    assert "run again" in found["notes"][0]
    assert found["modules"][0]["path"] == str(tmp_path / "new/ways")


def test_a_library_that_nothing_calls_is_set_apart(slime, ways, tmp_path):
    words = [write_seeds(tmp_path / "corpus", b"e..."), "--", ways, "@@"]
    text = slime("coverage", *words).stdout
    assert re.search(r"never called.*\n  libways\.so\n", text) and "library_entry" not in text
    assert "library_entry" in slime("coverage", "--all", *words).stdout


def test_stored_coverage_outlasts_stripping_and_needs_no_run(slime, tmp_path):
    program = compile_ways(tmp_path)
    only_seeds(slime, write_seeds(tmp_path / "seeds", *INPUTS), "--", program, "@@")
    before = report(slime)
    run("strip", "-g", program)
    after = report(slime)
    assert not after["notes"] and reached(after) == reached(before)
    program.chmod(0o644)
    found = report(slime)
    assert "could not be started" in found["notes"][0]
    assert {"main", "by_pointer", "library_entry"} <= reached(found)


def test_the_campaigns_options_and_variables_are_used_again(slime, ways, tmp_path):
    script = f'test "$MODE" = "a b" && exec {ways} "in put"'
    out = only_seeds(slime, write_seeds(tmp_path / "seeds", *INPUTS), "--file=in put", "-t900",
                     "sh", "-c", script, env={"AFL_TARGET_ENV": "MODE='a b'"})
    stored = reached(report(slime))
    (out / "default/edges").unlink()
    assert reached(report(slime, out, cwd="/")) == stored >= {"read_options", "by_pointer"}
    assert [module["name"] for module in report(slime, "--module", "libways")["modules"]] == [
        "libways.so"]


def test_a_harness_is_shown_without_libfuzzer_and_its_sanitizer(slime, build, tmp_path):
    harness = build(SOURCES / "harness.c", "-g", "-fsanitize=fuzzer,address")
    only_seeds(slime, write_seeds(tmp_path / "seeds", b"x", b"y"), "--", harness)
    lines, functions = lcov(slime)
    assert functions == {"LLVMFuzzerTestOneInput": True, "parse": True, "rare": True,
                         "never": False}
    assert lines[line_of(SOURCES / "harness.c", "after the sanitizer")]
    assert not re.search("fuzzer::|__sanitizer::", slime("coverage").stdout)


def test_the_function_of_entry_is_reached_though_it_has_no_branch(slime, ways, tmp_path):
    only_seeds(slime, write_seeds(tmp_path / "seeds", b"v"), "--entry", "library_entry", "--",
               ways.parent / "libways.so")
    found = report(slime)
    assert "library_entry" in reached(found) and "With --entry" in found["notes"][0]
    assert report(slime, "--reaching", "library_entry")["inputs"]
    assert "library_entry" not in slime("report", "--stdout").stdout.partition("id=unreached")[2]


def test_a_program_that_a_run_starts_is_covered_too(slime, ways, tmp_path):
    source = SOURCES / "parent.c"
    run("gcc", "-g", "-rdynamic", source, "-o", "parent", cwd=tmp_path)
    run("gcc", "-g", "-DHELPER", source, ways.parent / "libways.so", "-o", "helper", cwd=tmp_path)
    lines, _ = lcov(slime, write_seeds(tmp_path / "corpus", b"v"), "--", "./parent", "./helper",
                    "@@")
    assert lines[line_of(LIBRARY, "a v follows")] and lines[line_of(source, "for the child")]
    assert not lines[line_of(source, "is missing")] and not lines[line_of(source, "namesake")]


def test_a_server_is_covered_from_its_start(slime, build):
    source = ROOT / "examples/notes.c"
    with_start_up(slime, ROOT / "examples/sessions", "--", build(source, "-g"), 2121)
    lines, functions = lcov(slime)
    assert functions["answer"] and lines[line_of(source, "int listener =")]
    assert not lines[line_of(source, "usage: notes")]


def test_the_tracer_is_announced_at_most_once(slime, ways, tmp_path):
    done = slime("coverage", write_seeds(tmp_path / "corpus", b"e"), "--reaching", "main", "--",
                 ways, "@@")
    assert done.stderr.count("tracer") <= 1 and done.stdout


def test_genhtml_is_spared_a_source_whose_name_has_a_newline(slime, tmp_path):
    odd = shutil.copy(LIBRARY, tmp_path / "a\nb.c")
    run("gcc", "-g", f"-I{SOURCES}", WAYS, odd, "-o", "ways", cwd=tmp_path)
    done = slime("coverage", write_seeds(tmp_path / "corpus", b"f"), "--format", "lcov", "-o",
                 "all.info", "--", "./ways", "@@")
    assert r"a\x0ab.c" in done.stderr
    run(require("genhtml"), "-o", "html", "all.info", cwd=tmp_path)


def test_instances_are_joined(slime, ways, tmp_path):
    for name, content in ("one", b"e..."), ("two", b"abcd"):
        only_seeds(slime, write_seeds(tmp_path / name, content), "-S", name, "--", ways, "@@",
                   env={"AFL_NO_SYNC": "1"})
    assert reached(report(slime)) >= {"by_pointer", "ascending"}


def test_the_report_has_unreached_functions_and_the_lines_of_stuck_branches(slime, campaign):
    page = slime("report", "--stdout", campaign).stdout
    unreached, stuck = re.search("id=unreached(.*)id=stuck(.*)", page, re.S).groups()
    assert "large_and_unused" in unreached and "has not measured the target's start-up" in page
    assert line_of(WAYS, "if (!good)") in stuck


def test_output_of_format_1_is_never_taken_for_another_build(slime, build, tmp_path):
    out = shutil.copytree(ROOT / "tests/fuzz/output-1", tmp_path / "slime-out")
    assert f"cannot read {tmp_path}/quirks" in slime("coverage", check=1).stderr
    assert "segv" in slime("report", "--stdout").stdout
    quirks = build("tests/fuzz/targets/quirks.c")
    assert "main" in reached(report(slime, out, "--", quirks, "crash", "@@"))
