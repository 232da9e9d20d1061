"""Each tracer gives the single-stepper's edges, count for count."""
import pytest

from tests.referee import referee
from tests.support.commands import run
from tests.support.scenarios import PROGRAMS, TRACERS, names, showmap, showmaps, write_inputs

WIDE = pytest.mark.wide


@pytest.fixture
def stepper(build):
    return build("tests/referee/stepper.c", "-O2", "-D_GNU_SOURCE")


@pytest.fixture
def compare(slime, stepper, tmp_path):
    def check(texts, *command):
        paths = write_inputs(tmp_path / "inputs", texts)
        expected = [referee.edges(stepper, path, *command) for path in paths]
        assert all(expected)
        for tracer in TRACERS:
            found = showmaps(slime, paths, "--tracer", tracer, "--", *command)
            for text, edges, right in zip(texts, found, expected):
                assert edges == right, f"{text} under {tracer}"

    return check


def test_the_referee_counts_a_known_function(stepper, build, tmp_path):
    program = build(PROGRAMS / "flow.c", "-O2")
    [path] = write_inputs(tmp_path / "inputs", ["assembly"])
    symbols = run("nm", program).stdout.split()
    start, end = (int(symbols[symbols.index(name) - 2], 16) for name in ("odd_code", "odd_end"))
    edges = sorted((*(int(place.split("+")[1], 16) for place in edge.split()), count)
                   for edge, count in referee.edges(stepper, path, program, "@@").items())
    assert [(to - at, count) for at, to, count in edges if start <= at < end] == [
        (3, 1), (-2, 4), (2, 1), (4, 1), (-3, 2), (2, 1), (3, 1), (2, 1), (5, 1)]


@pytest.mark.parametrize("name", names("flow.c"))
def test_control_flow(compare, build, name):
    compare([name], build(PROGRAMS / "flow.c", "-O2"), "@@")


@pytest.mark.every(3)
@pytest.mark.parametrize("line", [
    "gcc -O0", "gcc -O2 -no-pie -fcf-protection", "gcc -O3 -flto -fno-plt -s", "clang -O0",
    "clang -O3 -flto", "musl-gcc -O2 -static",
    *(pytest.param(line, marks=WIDE) for line in [
        "gcc -O1", "gcc -Os", "gcc -O2 -mindirect-branch=thunk", "gcc -O2 -mcmodel=large",
        "clang -O1", "clang -O2 -Wl,-z,noseparate-code", "musl-gcc -O2"])])
def test_compilers(compare, build, line):
    compiler, *flags = line.split()
    program = build(PROGRAMS / "flow.c", *flags, compiler=compiler)
    compare(["switches", "calls", "long_jumps", "signal_stack", "crash_at_destination"],
            program, "@@")


@pytest.mark.every(2)
@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_static_glibc(compare, build, flag):
    program = build(PROGRAMS / "flow.c", "-O2", flag, compiler="gcc")
    compare(["switches", "assembly", "long_jumps"], program, "@@")


def test_standard_input(compare, build):
    compare(["switches", "calls"], build(PROGRAMS / "flow.c", "-O2"))


def test_libraries_that_come_and_go(compare, build):
    plugins = [build(PROGRAMS / "plugin.c", "-O2", "-shared", "-fPIC", f"-DSTEP={step}",
                     name=f"plugin{step}.so") for step in (1, 2)]
    compare(["second", "same_address", "other_address"],
            build(PROGRAMS / "loader.c", "-O2"), *plugins, "@@")


def test_exceptions(compare, build):
    compare(["return", "throw"], build(PROGRAMS / "exceptions.cc", "-O2", compiler="g++"), "@@")


@pytest.mark.every(3)
@pytest.mark.parametrize("kind, line", [
    ("jpg", "jhead @@"), ("jpg", "djpeg @@"), ("elf", "readelf -a @@"),
    *(pytest.param(*case, marks=WIDE) for case in [
        ("c", "cflow @@"), ("elf", "objdump -S @@"), ("tiff", "tiffsplit @@")])])
def test_stock_programs(slime, stepper, stock, sample, tmp_path, kind, line):
    """With -f, since these programs loop over the input's name. Not xmllint, which seeds its
    hash tables from the clock."""
    name, *arguments = line.split()
    command = [stock(name), *arguments]
    seed, path = sample(kind), tmp_path / "input"
    found = {tracer: showmap(slime, seed, "-q", "--tracer", tracer, "-f", path, "--", *command)
             for tracer in TRACERS}
    path.write_bytes(seed.read_bytes())
    expected = referee.edges(stepper, path, *command, cwd=tmp_path)
    assert len(expected) > 100
    for tracer, done in found.items():
        assert done.edges == expected, tracer
