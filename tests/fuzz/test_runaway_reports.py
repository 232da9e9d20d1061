"""Hangs and limits get one minimized report for each cause."""
import pytest

from tests.support.campaigns import write_seeds
from tests.support.commands import wait_until
from tests.support.patients import line_of
from tests.support.reports import report_on


def hang_on(slime, text):
    return report_on(slime, text, "./patient", flags=["-t", 100])


@pytest.mark.wide
def test_each_cause_of_a_hang_has_one_id(patient, slime):
    patient.compile("-O2", "-s")
    ids = [{hang_on(slime, order + "key")["id"] for _ in range(2)} for order in "STRW"]
    assert [len(each) for each in ids] == [1] * 4 and len(set.union(*ids)) == 4


def test_a_hang_is_blamed_on_the_loop_and_not_on_what_that_calls(patient, slime):
    report = hang_on(slime, "Skey")
    assert [frame["function"] for frame in report["stack"][:3]] == ["spin", "obey", "main"]
    first = line_of("the first loop")
    assert report["loop"]["lines"] == [first, first + 2]
    assert hang_on(slime, "Wkey")["activity"] == "waits in a system call"


@pytest.mark.parametrize("text, kind, function", [
    pytest.param("Mkey", "out-of-memory", "leak", marks=pytest.mark.wide),
    ("Dkey", "disk-limit", "fill_disk")])
def test_a_limit_is_blamed_on_what_grows(patient, slime, text, kind, function):
    report = report_on(slime, text, "./patient")
    assert (report["kind"], report["place_frame"]["function"]) == (kind, function)
    assert report["growth"] > 128 << 20


def test_a_campaign_reports_hangs_apart_from_bugs_until_they_are_fixed(patient, slime):
    others = "NAHCRWDM"
    patient.compile(mended=others)
    write_seeds(patient.home / "seeds", b"calm", b"Skey and more", b"S and a key", b"T, a key too")

    def are_minimized():
        patient.resume("-i", "seeds", check=0, env={"AFL_HANG_TMOUT": "100"})
        return sum(report["minimized"] for report in patient.reports("runaways").values()) == 2

    wait_until(are_minimized)
    inputs = {(path / "input").read_bytes(): path.name for path in patient.reports("runaways")}
    assert set(inputs) == {b"Skey", b"Tkey"} and not patient.reports()
    assert slime("status", "out").stdout.count("Runaway: hang in spin") == 2
    assert not slime("run", "out").stdout

    patient.compile(mended=others + "S", padding=99)
    patient.resume(check=0)
    assert {cause["id"]: cause["state"] for cause in patient.status()["runaways"]} == {
        inputs[b"Skey"]: "fixed", inputs[b"Tkey"]: "open"}


@pytest.mark.wide
def test_hangs_that_wait_for_their_reports_do_not_hold_up_the_time_limit(patient, slime):
    write_seeds(patient.home / "seeds", b"calm", b"Skey", b"Tkey", b"Rkey", b"Wkey")
    slime("-i", "seeds", "-o", "out", "-V", 1, "--", "./patient", "@@")
    rows = (patient.home / "out/default/plot_data").read_text().splitlines()[1:]
    start, *_, end = (int(row.split(",")[0]) for row in rows)
    assert end - start <= 7 and patient.reports("runaways")
