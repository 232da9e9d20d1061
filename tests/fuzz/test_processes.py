"""Whatever runs once the input has been touched runs for every input, and is covered."""
import re
import shutil

import pytest

from tests.forkserver.confined.box import box, on  # noqa: F401 (a fixture)
from tests.support.campaigns import first_bytes, saved, write_seeds
from tests.support.commands import read_stats, run

# In each, {} is the program of targets/family.c.
SCRIPTS = {
    "worker": 'exec {} worker "$1"',
    "parent": 'exec {} parent "$1"',
    "listener": 'exec {} listener "$1"',
    "daemon": 'exec {} detach "$1"',
    "lasting-daemon": 'exec {} lasting_daemon "$1"',
    "background": '{} viewer "$1" &',
    "orphan": 'exec {} orphan "$1"',
    "helper-first": '{0} gate "$1"; {0} reader "$1"',
    "helper-last": '{0} reader "$1"; {0} gate "$1"',
    "argument": 'exec {} argument "$(cat "$1")"',
    "copy": 'cp "$1" copy && {} reader copy',
    "link": 'ln -s "$1" link && {} reader link',
    "filter": 'tr x y < "$1" | {} stdin',
    "viewer": 'exec {} viewer "$1"',
    "ticking": 'exec {} ticking_viewer "$1"',
    "waiting-helper": 'exec {} viewer_with_helper "$1"',
}


def shell(script, *programs):
    return ["--", "sh", "-c", script.format(*programs), "sh", "@@"]


def map_of(slime, *command):
    (slime.directory / "input").write_text("a")
    return slime("showmap", "-q", "-i", "input", "-o", "-", *command).stdout


class Campaign:
    """Runs the seeds, and with `until_crash` fuzzes until it has one."""

    def __init__(self, slime, seeds, *words, until_crash=False, **options):
        limit = ["--until-crash", "-V", 100] if until_crash else ["-E", 1]
        write_seeds(slime.directory / "seeds", *seeds)
        self.said = slime("-i", "seeds", "-o", "out", *limit, *words, **options).stderr
        self.out = slime.directory / "out/default"
        self.stats = read_stats(self.out)

    def covers(self, program):
        return re.search(f"/{program}\\b", (self.out / "edges").read_text()) is not None


def assert_finds_the_abort(slime, family, kind, *words):
    campaign = Campaign(slime, [b"a", b"1", b"!"], *words, *shell(SCRIPTS[kind], family))
    assert first_bytes(campaign.out, "crashes") == {ord("!")}
    assert (campaign.stats["unique_bugs"], campaign.stats["unconfirmed_crashes"]) == ("1", "0")
    assert (campaign.stats["mode"], campaign.stats["stability"]) == ("usual", "100.00%")
    assert campaign.covers("family") and not campaign.covers("(dash|bash|cat|cp|ln)")
    assert not saved(campaign.out, "hangs")


def kinds(*quick):
    """All scripts; the others are left to the wide tests."""
    return pytest.mark.parametrize("kind", [
        pytest.param(kind, marks=[] if kind in quick else pytest.mark.wide) for kind in SCRIPTS])


@pytest.mark.every(4)
@pytest.mark.parametrize("kind", SCRIPTS)
def test_a_crash_is_found_in_any_process(slime, family, kind):
    assert_finds_the_abort(slime, family, kind, "--tracer", "soft")


@pytest.mark.every(3)
@kinds("worker", "argument", "viewer")
def test_under_emulated_pt(slime, family, kind):
    assert_finds_the_abort(slime, family, kind, "--tracer", "pt-emulated")


@pytest.mark.wide
@on("docker-self")
@kinds("daemon", "copy", "viewer")
def test_under_landlock(box, family, kind):  # noqa: F811
    assert_finds_the_abort(box, family, kind)


@pytest.mark.every(5)
@pytest.mark.parametrize("script", [
    '{} reader "$1"; echo done', 'cat "$1" | {} stdin | head -n 1', 'timeout 99 {} reader "$1"',
    'sleep 999 & {} reader "$1"; rm -f none', 'exec {} detach "$1"'])
def test_mere_wrappers_are_left_out_of_the_runs(slime, family, script):
    campaign = Campaign(slime, [b"a"], *shell(script, family))
    assert f"covering {family}; not covering " in campaign.said
    assert campaign.stats["reset"] == "in-place"
    direct = ["stdin"] if "stdin" in script else ["reader", "@@"]
    assert map_of(slime, *shell(script, family)) == map_of(slime, "--", family, *direct) != ""


def test_what_is_done_before_the_fork_that_matters_is_done_once(slime, family):
    assert map_of(slime, "--", family, "prepared_worker", "@@") == map_of(
        slime, "--", family, "worker", "@@")


@pytest.mark.wide
def test_a_program_that_only_some_inputs_start_is_run(slime, family):
    command = shell('{0} gate "$1" && {0} reader "$1"', family)
    campaign = Campaign(slime, [b"a"], *command, until_crash=True)
    assert "(mode first-process)" in campaign.said
    assert first_bytes(campaign.out, "crashes") == {ord("!")}
    assert not campaign.covers("(dash|bash)")
    assert Campaign(slime, [b"a"], *command).stats["mode"] == "first-process"


@pytest.mark.wide
def test_a_program_that_only_its_reader_stops_is_no_hang(slime):
    command = shell('sed -n ":again; p; b again" "$1" | head -n 1')
    campaign = Campaign(slime, [b"a\n"], *command)
    assert campaign.stats["mode"] == "first-process"
    assert campaign.covers("sed") and not saved(campaign.out, "hangs")


def test_cmin_keeps_what_only_that_program_tells_apart(slime, family):
    write_seeds(slime.directory / "seeds", *[b"z"] * 9, b"#", b"##")
    command = shell('{0} gate "$1" && wc -c < "$1" | {0} stdin', family)
    slime("cmin", "-i", "seeds", "-o", "least", *command)
    assert {path.read_bytes() for path in (slime.directory / "least").iterdir()} >= {b"#", b"##"}


@pytest.mark.every(5)
@pytest.mark.parametrize("script, parser", [
    ('sh "$1"', "(dash|bash)"), ('eval "$(cat "$1")"', "(dash|bash)"), ('cat -n "$1"', "cat"),
    ('cat -v "$1" | {} stdin', "cat"), ('cat "$1"', "cat")])
def test_a_wrapper_that_parses_is_covered(slime, family, script, parser):
    assert Campaign(slime, [b"uname -s\n"], *shell(script, family)).covers(parser)


def test_also_if_only_some_inputs_get_to_it(slime, family):
    command = shell('{} gate "$1" && sh -n "$1"', family)
    assert Campaign(slime, [b"a", b"#"], *command).covers("(dash|bash)")


@pytest.mark.every(4)
@pytest.mark.parametrize("code, covered", [
    ('exec $program, "argument", <$file>', False),
    ('open my $pipe, "|-", $program, "stdin"; print {$pipe} <$file>; close $pipe', False),
    ('exec $program, "argument", length <$file>', True),
    ('my $text = `sort $path`; exec $program, "argument", $text', True)])
def test_an_interpreter_is_covered_unless_it_passes_the_input_on(
        slime, stock, family, code, covered):
    start = "my ($program, $path) = @ARGV; open my $file, $path; "
    campaign = Campaign(slime, [b"a text"], "--", stock("perl"), "-e", start + code, family, "@@")
    assert campaign.covers("family") and campaign.covers("perl") == covered


@pytest.mark.every(2)
@pytest.mark.parametrize("name", ["cat", "sh"])
def test_a_users_program_is_no_wrapper_by_its_name(slime, family, name):
    program = shutil.copy(family, slime.directory / name)
    campaign = Campaign(slime, [b"a"], *shell('cp "$1" copy; {} reader copy', program))
    assert f"covering {program}; not covering " in campaign.said
    assert campaign.covers(f"{slime.directory.name}/{name}")


COPY_FIRST = 'cp "$1" copy; {} %s copy; exit 0'


def test_a_started_program_is_solved(slime, family):
    campaign = Campaign(slime, [b"x" * 16], *shell(COPY_FIRST % "magic", family), until_crash=True)
    assert saved(campaign.out, "crashes")[0].read_bytes().startswith(b"Open sesame")


@pytest.mark.every(4)
@pytest.mark.parametrize("script", [
    COPY_FIRST % "overflow", 'cp "$1" copy; env -i {} overflow copy',
    'cp "$1" copy; LD_PRELOAD=libm.so.6 {} overflow copy', 'env -i {} overflow "$1"'])
def test_its_heap_is_checked(slime, family, script):
    campaign = Campaign(slime, [b"!"], *shell(script, family), until_crash=True)
    [report] = campaign.out.glob("bugs/*/report.txt")
    assert "heap-buffer-overflow-write" in report.read_text()


@pytest.mark.wide
def test_its_crash_exit_code_counts_and_an_inner_shells_does_not(slime, family):
    script = 'cp "$1" copy; (exit 23); sh -c "exit 23"; {} status copy; exit 0'
    campaign = Campaign(slime, [b"a", b"!"], *shell(script, family),
                        env={"AFL_CRASH_EXITCODE": "23"})
    assert first_bytes(campaign.out, "crashes") == {ord("!")}
    assert campaign.stats["unconfirmed_crashes"] == "0"


def test_its_panic_is_a_crash(slime, build):
    program = build("tests/fuzz/targets/picky.rs", "-O", compiler="rustc")
    campaign = Campaign(slime, [b"a", b"!", b"e"],
                        *shell('tr x y < "$1" | {}; exit 0', program))
    assert first_bytes(campaign.out, "crashes") == {ord("!")}
    assert campaign.stats["unconfirmed_crashes"] == "0"


def test_tar_and_gzip_are_both_covered(slime, stock):
    (slime.directory / "file").write_text("text")
    archive = run(stock("tar"), "-cz", "file", cwd=slime.directory, text=False).stdout
    campaign = Campaign(slime, [archive], "--", "tar", "-tzf", "@@")
    assert campaign.covers("tar") and campaign.covers("gzip")
    assert campaign.stats["mode"] == "usual"


@pytest.mark.wide
def test_a_compiler_is_covered_behind_its_driver(slime, stock):
    campaign = Campaign(slime, [b"int f(int x) { return x + 1; }\n"], "-e", "c", "-t", 20000, "--",
                        stock("/usr/bin/gcc"), "-c", "@@")
    assert campaign.covers("cc1") and campaign.stats["mode"] == "usual"
