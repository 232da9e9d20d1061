"""The files beside a harness, and the sanitizers' options and reports."""
import zipfile

import pytest

from tests.harness.harnesses import UNTIL_CRASH, bugs, fuzz, make, run_once
from tests.support.campaigns import saved

OPTIONS = "[libfuzzer]\nmax_len = 24\nonly_ascii = 1\nwhat\n\n[env]\nFROM_OPTIONS = 1\n"


@pytest.fixture
def harness(slime, build, tmp_path):
    (tmp_path / "fuzzer.options").write_text(OPTIONS)
    return slime.adopt(make(build, "settings.c", "libfuzzer"))


def test_options_dictionary_and_seeds_are_used(slime, harness, tmp_path):
    (tmp_path / "fuzzer.dict").write_text('key="Zq8#vK"\n')
    with zipfile.ZipFile(tmp_path / "fuzzer_seed_corpus.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/", "")
        archive.writestr("folder/first", "first seed")
        archive.writestr("../../first", "second seed")
    instance, said = fuzz(slime, [], *UNTIL_CRASH, "--no-solver", "--", harness,
                          env={"AFL_DISABLE_TRIM": "1"})
    assert ["orig:" in path.name for path in saved(instance)[:2]] == [True, True]
    assert {path.read_bytes() for path in (tmp_path / "out/.seed_corpus").iterdir()} == {
        b"first seed", b"second seed"}
    assert [(bug["kind"], len(bug["input"])) for bug in bugs(instance)] == [("abort", 6)]
    assert "fuzzer.options:4: skipping" in said
    assert not (tmp_path / "first").exists()


def test_damaged_files_stop_nothing(slime, harness, tmp_path):
    (tmp_path / "fuzzer.dict").write_text("no token\n")
    (tmp_path / "fuzzer_seed_corpus.zip").write_text("no archive")
    instance, said = fuzz(slime, [b"seed"], "-E", 20000, "--no-solver", "--", harness)
    assert said.count("going on without it") == 2
    assert bugs(instance) == []


@pytest.fixture
def sanitized(build):
    return make(build, "record.c", "asan", "-DOVERRUNS")


def test_a_report_has_the_sanitizers_own_stacks(slime, sanitized):
    instance, _ = fuzz(slime, [b"fine", b"Wab"], "-E", 1, "--", sanitized,
                       env={"ASAN_OPTIONS": "halt_on_error=0:abort_on_error=0:log_path=log"})
    [bug] = [bug for bug in bugs(instance) if bug["input"].startswith(b"W")]
    access, allocation = "\n".join(bug["stderr"]).split("allocated by thread T0 here")
    assert "ERROR: AddressSanitizer: heap-buffer-overflow" in access
    assert " in LLVMFuzzerTestOneInput " in access and " in main " in access
    assert " in make_block " in allocation and "record.c:" in allocation


def test_the_users_options_hold_over_ours_and_the_files(slime, sanitized, tmp_path):
    program = slime.adopt(sanitized)
    (tmp_path / "fuzzer.options").write_text("[asan]\nhandle_abort = 0\nprint_legend = 0\n")
    env = {"ASAN_OPTIONS": "handle_abort=1"}
    report = run_once(slime, b"K\x7c\xe0\xa3\x51", "--", program, env=env)
    assert "AddressSanitizer: ABRT" in "".join(report["stderr"])
    assert "legend" not in "".join(run_once(slime, b"Eab", "--", program, env=env)["stderr"])
