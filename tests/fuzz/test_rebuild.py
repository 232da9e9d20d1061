"""A campaign keeps to the build that it began with."""
import json
import os
import shutil

import pytest

from tests.forkserver.confined.box import box, on  # noqa: F401 (a fixture)
from tests.support.campaigns import await_true, figure, saved, stop, write_seeds
from tests.support.commands import ROOT, Slime, require, run

SOURCES = ROOT / "tests/fuzz/rebuilt"
KEY = b"open sesame, now"
WRAPPER = """#!/bin/sh
here=$(dirname "$0")
test -x "$here/.libs/program" || exit 9
exec "$here/.libs/program" "$@"
"""


def compile_build(top, shape, age):
    """Build in top/bin, as its Makefile would. Only `old_bug` or `new_bug` is in it."""
    def cc(output, *words):
        run(require("gcc"), "-g", f"-DBUG={age}_bug", f"-DLETTER='{age[0].upper()}'", *words,
            "-o", folder / output)

    folder = top / "bin"
    (folder / ".libs").mkdir(parents=True, exist_ok=True)
    main, logic = SOURCES / "main.c", SOURCES / "logic.c"
    if shape == "program":
        cc("program", main, logic)
        return
    if shape == "large":
        cc("program", main, logic, SOURCES / "slow_start.c")
        os.truncate(folder / "program", 260 << 20)
        return
    cc(".libs/liblogic.so.1.0", "-shared", "-fPIC", logic)
    (folder / ".libs/liblogic.so").unlink(missing_ok=True)
    (folder / ".libs/liblogic.so").symlink_to("liblogic.so.1.0")
    linked = [f"-L{folder}/.libs", "-llogic"]
    if shape == "library":
        cc("program", main, *linked, "-Wl,-rpath,$ORIGIN/.libs")
    elif shape == "plugin":
        cc("program", main, '-DPLUGIN="$ORIGIN/.libs/liblogic.so"')
    elif shape == "distant-plugin":
        cc("program", main, f'-DPLUGIN="{folder}/.libs/liblogic.so"')
    else:
        cc(".libs/program", main, *linked, f"-Wl,-rpath,{folder}/.libs")
        (folder / "program").write_text(WRAPPER if age == "old" else "#!/bin/sh\nexit 3\n")
        (folder / "program").chmod(0o755)


def rebuild(top, shape, way):
    changing = "bin/program" if shape == "program" else "bin/.libs/liblogic.so.1.0"
    if way == "link":
        compile_build(top, shape, "new")
    elif way == "clean":
        shutil.rmtree(top / "bin")
    elif way == "cut":
        (top / changing).write_bytes(b"\x7fELF")
    else:
        compile_build(top / "next", shape, "new")
        (shutil.copy if way == "copy" else shutil.move)(top / "next" / changing, top / changing)


def check_campaign(box, shape, way, *flags):  # noqa: F811
    top = box.directory
    out = top / "slime-out/default"
    compile_build(top, shape, "old")
    write_seeds(top / "in", b"a")
    (top / "foreign").mkdir()
    process = box.slime.start(*box.words, "-i", "in", "-F", "foreign", "-V", 100, "--no-solver",
                              *flags, "--", "bin/program", "@@",
                              env=box.env | {"AFL_SYNC_TIME": "0"})
    await_true(process, lambda: len(saved(out)) > 1)
    rebuild(top, shape, way)
    write_seeds(top / "keys", b"N" + KEY, b"O" + KEY).rename(top / "foreign")
    await_true(process, lambda: list(out.glob("bugs/*/*.json")) or saved(out, "limits"))
    said = stop(process)

    assert said.count("has changed") == 1, said
    assert {path.read_bytes()[:1] for path in saved(out, "crashes")} == {b"O"}
    assert not saved(out, "unconfirmed") and not saved(out, "limits")
    assert figure(out, "stability") == 100
    [report] = [json.loads(path.read_text()) for path in out.glob("bugs/*/*.json")]
    frame = report["stack"][0]
    assert (frame["function"], frame["source"]) == ("old_bug", f"{SOURCES}/logic.c:18")
    assert frame["module"].startswith(str(top / "bin"))
    assert not list((box.top / "tmp").iterdir())


CASES = [("program", "link"), ("program", "rename"), ("library", "copy"), ("library", "cut"),
         ("plugin", "link"), ("distant-plugin", "clean"),
         ("wrapper", "link"), ("wrapper", "clean")]


@pytest.mark.every(9)
@on("open-self", "docker-user")
@pytest.mark.parametrize("shape, way", CASES)
def test_the_first_build_is_kept(box, shape, way):  # noqa: F811
    check_campaign(box, shape, way)


@pytest.mark.wide
@on("open-self")
@pytest.mark.parametrize("shape, way", [("library", "copy"), ("wrapper", "clean"),
                                        ("distant-plugin", "link")])
def test_it_is_kept_without_a_sandbox(box, shape, way):  # noqa: F811
    check_campaign(box, shape, way, "--no-sandbox")


@pytest.mark.wide
@on("docker-self")
def test_a_large_build_does_not_count_against_the_disk_limit(box):  # noqa: F811
    check_campaign(box, "large", "link", "--no-heap-check")


@pytest.mark.wide
@on("docker-self")
def test_a_users_path_may_look_like_ours(box):  # noqa: F811
    box.directory = box.directory / "slime-pt-run-1/root"
    box.directory.mkdir(parents=True)
    box.slime = Slime(box.deny, box.directory, box.slime.user)
    with box.slime:
        check_campaign(box, "library", "copy")


@pytest.mark.wide
@on("open-self")
def test_all_instances_keep_it_and_say_so_once(box):  # noqa: F811
    check_campaign(box, "library", "copy", "-j", 2)


@on("open-self")
def test_a_program_that_the_target_makes_is_no_rebuild(box):  # noqa: F811
    compile_build(box.directory, "program", "old")
    script = 'printf "#!/bin/sh\\n" > made; chmod +x made; ./made; exec bin/program "$0"'
    write_seeds(box.directory / "in", b"a", b"O" + KEY)
    done = box("-i", "in", "-E", 1, "--no-solver", "--no-sandbox", "--", "sh", "-c", script, "@@")
    assert figure(box.directory / "slime-out/default", "unique_bugs") == 1
    assert "has changed" not in done.stdout + done.stderr


@pytest.mark.every(3)
@on("open-user")
@pytest.mark.parametrize("shape, way", [("distant-plugin", "link"), ("plugin", "clean"),
                                        ("wrapper", "clean")])
def test_namespaces_keep_it_at_its_own_paths(box, namespaces, shape, way):  # noqa: F811
    check_campaign(box, shape, way)
