"""The PT tracers on real programs, against the software tracer. `pt` is skipped without PT."""
import json
from pathlib import Path

import pytest

from bench import samples
from tests.support.commands import read_stats
from tests.support.scenarios import PROGRAMS, showmap, showmaps, write_inputs

HAS_PT = Path("/sys/bus/event_source/devices/intel_pt").exists()
FLOWS = ["switches", "calls", "assembly", "long_jumps", "signals", "handled_sigill", "threads",
         "children", "crash_at_destination", "crash_at_nowhere", "crash_by_breakpoint", "calls"]


@pytest.fixture(params=["pt-emulated", "pt"])
def tracer(request, slime):
    if request.param == "pt":
        require_hardware(slime)
    return request.param


def require_hardware(slime):
    if not HAS_PT:
        pytest.skip("this machine has no Intel PT")
    report = json.loads(slime("doctor", "--json").stdout)
    if "trace_bytes" not in report["tracer_pt"]:
        pytest.skip(report["tracer_pt"]["problem"])
    return report


@pytest.fixture
def flow(build):
    return build(PROGRAMS / "flow.c", "-O2")


def test_control_flow(slime, tracer, flow, tmp_path):
    paths = write_inputs(tmp_path / "inputs", FLOWS + ["generated_code"])
    assert (showmaps(slime, paths, "--tracer", tracer, "--", flow, "@@")
            == showmaps(slime, paths, "--tracer", "soft", "--", flow, "@@"))


@pytest.mark.every(2)
def test_a_trace_that_outgrows_the_first_buffer(slime, tracer, stock, tmp_path):
    path = tmp_path / "large.txt"
    path.write_text("<a>" + "<b c='d'>e</b>" * 4000 + "</a>")
    target = ["-i", path, "--", stock("bzip2"), "-c", "@@"]
    report = json.loads(slime("doctor", "--json", "-t", 60000, *target).stdout)
    section = report["tracer_" + tracer.replace("-", "_")]
    assert section["works"], section
    assert section["runs_truncated"] > 0 and section["buffer_kb"] > 1024


@pytest.mark.every(2)
def test_an_endless_loop_costs_one_run(slime, tracer, build, tmp_path):
    paths = write_inputs(tmp_path / "inputs", ["nothing", "loop", "nothing"])
    before, endless, after = showmaps(slime, paths, "--tracer", tracer, "-t", 500, "--",
                                      build(PROGRAMS / "runaway.c", "-O2"), "@@")
    assert before == after and endless


def test_noise_changes_no_count(slime, flow, stock, tmp_path):
    paths = write_inputs(tmp_path / "inputs", FLOWS)
    picture = samples.write("jpg", tmp_path / "seeds")

    def measure(tracer, **env):
        return (showmaps(slime, paths, "--tracer", tracer, "--", flow, "@@", env=env),
                showmap(slime, picture, "-q", "--tracer", tracer, "--", stock("djpeg"), "@@",
                        env=env).edges)

    expected = measure("soft")
    for seed in range(8):
        assert measure("pt-emulated", SLIME_PT_NOISE=str(seed)) == expected, seed


@pytest.mark.parametrize("seed", range(4))
def test_overflows_invent_nothing(slime, stock, sample, seed):
    target = [sample("jpg"), "-q", "--", stock("djpeg"), "@@"]
    whole = showmap(slime, target[0], "--tracer", "soft", *target[1:]).edges
    cut = showmap(slime, target[0], "--tracer", "pt-emulated", *target[1:],
                  env={"SLIME_PT_NOISE": str(seed), "SLIME_PT_OVERFLOW": "200"}).edges
    assert cut and cut != whole
    assert all(count <= whole.get(edge, 0) for edge, count in cut.items())


def test_a_campaign_counts_its_losses(slime, stock, sample):
    slime("--tracer", "pt-emulated", "-E", 1000, "-i", sample("jpg").parent, "-o", "out", "--",
          stock("jhead"), "@@", env={"SLIME_PT_OVERFLOW": "5000"})
    stats = read_stats(slime.directory / "out/default")
    assert stats["tracer"] == "pt-emulated"
    assert int(stats["pt_losses"]) > 0 and int(stats["corpus_count"]) > 1


def test_hardware_passes_its_own_check(slime):
    report = require_hardware(slime)
    assert report["tracer_pt"]["works"], report
    assert report["result"]["tracer"] == "pt"


@pytest.mark.skipif(HAS_PT, reason="this machine has Intel PT")
def test_without_hardware(slime, flow, tmp_path):
    [path] = write_inputs(tmp_path / "inputs", ["calls"])
    done = showmap(slime, path, "--", flow, "@@")
    assert done.edges and done.stderr.count("using the software tracer (no Intel PT: ") == 1
    done = slime("showmap", "--tracer", "pt", "-i", path, "--", flow, "@@", check=1)
    assert "no Intel PT" in done.stderr and "--tracer soft" in done.stderr


def test_doctor(user_slime):
    report = json.loads(user_slime("doctor", "--json").stdout)
    assert report["intel_pt"]["present"] == HAS_PT
    assert report["confinement"]["kind"] in ("namespaces", "landlock")
    assert report["tracer_soft"]["runs_per_second"] > 0
    emulated = report["tracer_pt_emulated"]
    assert emulated["edges_found"] == emulated["edges_under_soft"] > 0
    assert "runs_per_second" not in emulated
    headings = [line for line in user_slime("doctor").stdout.splitlines() if line[0] != " "]
    assert headings == list(report)


def test_doctor_names_a_targets_problem(slime):
    done = slime("doctor", "--", "./missing\x1b[2J", "@@", check=1)
    assert "missing" in done.stdout and "\x1b" not in done.stdout


def test_the_check_allows_for_a_target_that_varies(slime, stock, tmp_path):
    path = tmp_path / "lines"
    path.write_text("".join(f"{number}\n" for number in range(50)))
    report = json.loads(slime("doctor", "--json", "-i", path, "--", stock("shuf"), "@@").stdout)
    assert report["tracer_pt_emulated"]["works"], report
