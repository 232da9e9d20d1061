"""`slime-pt run` on many inputs and under gdb, the commands in reports, and SARIF."""
import json
from urllib.parse import unquote

import pytest

from tests.support.campaigns import write_seeds
from tests.support.commands import ROOT, Slime, require, run
from tests.support.patients import SOURCE, Patient, line_of
from tests.support.reports import report_on

SEGV = (-11, 139)


def shell(command, **options):
    return run("sh", "-c", command, cwd="/", check=None, **options)


def test_run_takes_files_and_directories(patient, slime):
    write_seeds(patient.home / "good", b"a", b"b")
    write_seeds(patient.home / "mixed/deep", b"Nkey", b"c", b"Hkey")
    (patient.home / "odd\n\x1b").write_text("d")
    target = ["--", "./patient", "@@"]
    assert len(slime("run", "good", "odd\n\x1b", *target).stdout.splitlines()) == 3
    lines = slime("run", "good/seed0", "mixed", *target, check=2).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["pass", "fail", "pass", "fail"]
    assert "mixed/deep/seed0: segv-write in store" in lines[1]
    records = slime("run", "--json", "mixed", *target, check=2).stdout.splitlines()
    assert [(x["input"][-5:], x["result"], x.get("kind")) for x in map(json.loads, records)] == [
        ("seed0", "fail", "segv-write"), ("seed1", "pass", None),
        ("seed2", "fail", "heap-buffer-overflow-write")]
    assert "no target given" in slime("run", "good", check=1).stderr
    assert "cannot read gone" in slime("run", "good", "gone", *target, check=1).stderr
    assert "before it reads" in slime("run", "good", "--", "true", "@@", check=1).stdout
    slime("run", "mixed/deep/seed0", "./patient", "@@", check=2)


def test_a_bug_whose_report_is_damaged_does_not_pass(patient, slime):
    patient.find("N")
    (patient.only()[0] / "report.json").write_text("{")
    assert "cannot be read" in slime("run", "out", check=1).stdout
    slime("run", "out", "--", "./patient", "@@", check=2)


@pytest.mark.wide
def test_commands_keep_the_extension_and_follow_a_move(slime, build, tmp_path):
    home, later = tmp_path / "it's $here", tmp_path / "later"
    home.mkdir()
    patient = Patient(Slime(slime.path, home), build)
    patient.compile('-DEXTENSION=".pic"')
    patient.find("N", flags=["-e", "pic"])
    directory, report = patient.only()
    assert (directory / "input.pic").read_bytes() == (directory / "input").read_bytes() == b"Nkey"
    assert shell(report["standalone"]).returncode in SEGV
    patient.slime("run", "out", "--", "./patient", "@@", check=2)

    def check(output):
        [bug] = json.loads(slime("status", "--json", output).stdout)["bugs"]
        assert shell(bug["command"]).returncode == 2
        assert shell(bug["standalone"]).returncode in SEGV
        assert run("bash", f"{bug['directory']}/reproduce.sh", check=None).returncode in SEGV
        assert "segv-write" in slime("run", ".", cwd=bug["directory"], check=2).stdout

    check((home / "out").rename(tmp_path / "elsewhere"))
    (tmp_path / "elsewhere").rename(home / "out")
    check(home.rename(later) / "out")
    patient = Patient(Slime(slime.path, later), build)
    patient.resume("-e", "pic", check=2)
    assert shell(patient.only()[1]["command"]).returncode == 2


def test_a_target_with_an_absolute_path_moves_with_its_output(slime, build, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    Patient(Slime(slime.path, home), build).compile()
    write_seeds(home / "seeds", b"calm", b"Nkey")
    slime("-i", "seeds", "-o", "out", "-E", 1, "--", home / "patient", "@@", cwd=home)
    table = slime("coverage", home / "out").stdout
    later = home.rename(tmp_path / "later")
    [script] = later.glob("out/default/bugs/*/reproduce.sh")
    assert run("bash", script, cwd="/", check=None).returncode in SEGV
    assert slime("coverage", later / "out").stdout == table.replace(str(home), str(later))
    assert "left out" not in slime("report", later / "out").stderr

    (later / "out").rename(tmp_path / "out")
    stale = script.with_name("input")
    assert "has moved" in slime("run", stale, "--", later / "patient", check=1).stderr


@pytest.mark.parametrize("flags, command", [
    ([], ["./patient"]),
    (["-f", "fixed name"], ["./patient", "fixed name"]),
    (["-m", "500"], ["sh", "-c", 'test "$A" = "b c" && ./patient @@; s=$?; rm @@; exit $s'])])
def test_the_command_without_slime_pt_shows_the_crash(patient, slime, flags, command):
    report = report_on(slime, "Nkey", *command, flags=flags, env={"AFL_TARGET_ENV": "A='b c'"})
    assert "slime-pt run" not in report["standalone"]
    assert shell(report["standalone"], env={"TMPDIR": str(patient.home)}).returncode in SEGV
    assert (patient.home / "input").read_text() == "Nkey"


def test_a_silent_error_goes_through_valgrind(patient, slime):
    require("valgrind")
    done = shell(report_on(slime, "Hkey", "./patient")["standalone"])
    assert done.returncode == 99 and "Invalid write" in done.stderr


@pytest.mark.every(3)
@pytest.mark.parametrize("text, function", [("Nkey", "store"), ("Hkey", "overflow"),
                                            ("Tkey", "spin")])
def test_gdb_stops_at_the_fault(user_slime, build, text, function):
    require("gdb")
    Patient(user_slime, build).compile()
    (user_slime.directory / "input").write_text(text)
    done = user_slime("run", "--gdb", "-t", 1000, "input", "--", "sh", "-c", "./patient @@; true",
                      input="backtrace 1\n", env={"DEBUGINFOD_URLS": ""})
    assert f" {function} (" in done.stdout.partition("(gdb) #0")[2].splitlines()[0]


def test_gdb_is_not_started_without_a_fault(patient, slime):
    require("gdb")
    assert "no fault" in slime("run", "--gdb", "patient", "--", "./patient").stderr
    assert "install it" in slime("run", "--gdb", "patient", "--", "./patient", check=1,
                                 env={"PATH": "/nowhere"}).stderr


def test_sarif_has_the_open_bugs_at_their_lines(patient, slime):
    patient.find("N", "A", arguments=["--strict"])
    patient.compile(mended="A")
    patient.resume(arguments=["--strict"], check=2)
    log = json.loads(slime("status", "--sarif", patient.home / "out", cwd=ROOT).stdout)
    [scan] = log["runs"]
    results = {result["ruleId"]: result for result in scan["results"]}
    assert log["version"] == "2.1.0" and set(results) == {"segv-write"}
    result = results["segv-write"]
    assert scan["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "segv-write"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": SOURCE, "uriBaseId": "SRCROOT"},
        "region": {"startLine": line_of("the store")}}
    assert unquote(scan["originalUriBaseIds"]["SRCROOT"]["uri"]) == f"file://{ROOT}/"
    assert result["partialFingerprints"]["slimePtId/v1"] in {x.name for x in patient.reports()}
