"""Names, inlined functions and lines from debugging information, wherever that is."""
import json
import re

import pytest

from tests.support.commands import run
from tests.support.debug_files import LAYERS, line_of, require_debug_file, split

FLAGS = ["-O2", "-g", "-Wl,--build-id"]


def check_inspect(slime, program, env=None):
    words = ["inspect", "--instructions", "--function", "outermost", program]
    function, = json.loads(slime(*words, "--json", env=env).stdout)["functions"]
    assert function["name"] == "outermost"
    assert function["source"] == line_of(LAYERS, "the definition")
    fault, inner, outer = (line_of(LAYERS, f"the {words}")
                           for words in ("fault", "inner call", "outer call"))
    inlined = [instruction["inlined"] for block in function["block_list"]
               for instruction in block["instructions"] if instruction.get("source") == fault]
    assert inlined[-1] == [{"function": "innermost", "called_at": inner},
                           {"function": "middle", "called_at": outer}]
    assert (f"at {fault} in innermost, inlined at {inner} in middle, inlined at {outer}\n"
            in slime(*words, env=env).stdout)


@pytest.mark.parametrize("way", ["link", "hidden-link", "debuginfod"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inspect_reads_a_separate_file(slime, build, tmp_path, compiler, way):
    stripped, _, env = split(build(LAYERS, *FLAGS, compiler=compiler), tmp_path, way)
    check_inspect(slime, stripped, env)


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-no-pie", "-flto", "-gsplit-dwarf",
                                   "-ffunction-sections -Wl,--gc-sections"])
def test_inspect_reads_each_form_of_information(slime, tmp_path, flags):
    run("gcc", *FLAGS, *flags.split(), LAYERS, "-o", tmp_path / "layers")
    check_inspect(slime, tmp_path / "layers")


def test_the_debug_file_of_another_build_is_not_used(slime, build, tmp_path):
    stripped, debug, _ = split(build(LAYERS, *FLAGS), tmp_path, "link")
    run("objcopy", "--only-keep-debug", build(LAYERS, *FLAGS, "-O0"), debug)
    assert not re.search(r"outermost|layers\.c", slime("inspect", stripped).stdout)


def test_libc_is_found_by_its_build_id(slime):
    libc = re.search(r"libc\.so\.6 => (\S+)", run("ldd", slime.path).stdout)[1]
    require_debug_file(libc)
    assert re.search(r"_int_malloc  at \S*malloc\.c:\d+\n",
                     slime("inspect", "--function", "_int_malloc", libc).stdout)
