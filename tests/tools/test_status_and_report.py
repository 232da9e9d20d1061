"""`status` and `report`, on real campaigns."""
import json
import os
import re
import shutil
from html.parser import HTMLParser

import pytest

from tests.support.commands import BUILD, Slime, read_stats, require, run, wait_until
from tests.tools.sprite import SPRITE, SPRITE_SEEDS

HOSTILE = "<img src=x onerror=\"document.title='owned'\">&amp;"


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """A finished campaign with one bug, in which each name that can be is hostile."""
    directory = tmp_path_factory.mktemp("campaign")
    target = directory / f"{HOSTILE}\x1b[2J\udcff"
    run("clang", "-O2", "-fno-inline", "examples/sprite.c", "-o", directory / "plain")
    run("objcopy", "--redefine-sym=read_runs=<script>x()</script>", directory / "plain", target)
    with Slime(BUILD / "slime-pt", directory) as slime:
        slime("--until-crash", "-i", SPRITE_SEEDS, "--", target, "@@")
    return directory / "slime-out"


@pytest.fixture
def out(campaign, tmp_path):
    return shutil.copytree(campaign, tmp_path / "slime-out", symlinks=True)


def set_stats(instance, **values):
    stats = read_stats(instance) | values
    (instance / "fuzzer_stats").write_text("".join(f"{k} : {v}\n" for k, v in stats.items()))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_status_of_a_finished_campaign(slime, out):
    stats = read_stats(out / "default")
    status = json.loads(slime("status", "--json").stdout)
    assert status["state"] == "stopped" and status["execs_ps_now"] == 0
    for key in ("execs_done", "edges_found", "corpus_count", "unique_bugs", "saved_crashes"):
        assert status[key] == status["instances"][0][key] == int(stats[key]) > 0
    assert len(status["slime_queues"]) == 17

    text = slime("status", out).stdout
    assert f"{status['execs_done']:,} executions" in text and "1 unique bug," in text
    assert text.replace("\n", "").isprintable()
    command = re.search("reproduce +(.*)", text)[1]
    assert command == status["bugs"][0]["command"]
    path = {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    assert status["bugs"][0]["kind"] in run("bash", "-c", command, env=path, check=2).stdout


def test_status_follows_a_running_campaign(slime):
    def state():
        done = slime("status", "--json", check=None)
        return done.returncode == 0 and json.loads(done.stdout)["state"]

    fuzzer = slime.start("--", SPRITE, "@@")
    wait_until(lambda: state() == "running")
    assert "Running at" in slime("report", "--stdout").stdout
    fuzzer.kill()
    wait_until(lambda: state() == "stopped")


def test_a_bug_of_two_instances_counts_once(slime, out):
    shutil.copytree(out / "default", out / "second")
    status = json.loads(slime("status", "--json").stdout)
    one = status["instances"][0]
    assert (status["unique_bugs"], len(status["bugs"]), len(status["instances"])) == (1, 1, 2)
    assert (status["execs_done"], status["edges_found"]) == (2 * one["execs_done"],
                                                             one["edges_found"])


def test_the_target_is_ours_and_not_that_of_afl_fuzz(slime, out):
    (out / "afl").mkdir()
    (out / "afl/fuzzer_stats").write_text("start_time : 1\nedges_found : 60000\n")
    (out / "afl/cmdline").write_text("./instrumented\n@@\n")
    status = json.loads(slime("status", "--json").stdout)
    assert len(status["instances"]) == 2 and status["edges_found"] < 60000
    assert "instrumented" not in status["target"]
    assert "instrumented" in slime("status", out / "afl").stdout


def test_advice_reaches_the_user(slime, out):
    set_stats(out / "default", stability="41.00%")
    for words in (["status"], ["status", "--json"], ["report", "--stdout"]):
        assert "Stability is 41%" in slime(*words).stdout


@pytest.mark.parametrize("command", ["status", "report"])
def test_a_directory_without_a_campaign(slime, tmp_path, command):
    assert "No such file" in slime(command, check=1).stderr
    assert "holds no campaign" in slime(command, ".", check=1).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content", [b"", b"\xff\x00 junk\n" * 100,
                                     b"format_version : 1\nrun_time : 18446744073709551615\n"
                                     b"stability : nan\nexecs_per_sec : 1e999\nslime_pulls : 1\n"
                                     b"tracer : \x1b[2J\nlast_update : 18446744073709551615\n"])
@pytest.mark.parametrize("name", ["fuzzer_stats", "plot_data", "edges", "target",
                                  "bugs/*/report.json"])
def test_damaged_files(slime, out, name, content):
    next(out.glob(f"default/{name}")).write_bytes(content)
    assert "\x1b" not in slime("status").stdout
    assert json.loads(slime("status", "--json").stdout)["instances"]
    assert slime("report", "--stdout").stdout.endswith("</html>\n")


def check_page(html):
    page = Page(html)
    assert not page.tags & {"img", "script", "link", "iframe"}
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    assert HOSTILE + r"\x1b[2J\xff" in page.text
    assert "<script>x()</script>" in page.text
    for words in ("Edges over time", "Executions per second", "segv", "Reproduce", "read_sprite",
                  "No input goes on to"):
        assert words in page.text


def test_report(slime, out):
    assert slime("report").stdout == "Wrote slime-out/report.html\n"
    check_page((out / "report.html").read_text())


def test_report_opens_on_a_table_of_several_bugs(slime, out):
    assert "#bug-" not in slime("report", "--stdout").stdout
    bug, = out.glob("default/bugs/*")
    for folder, name, changes in [("bugs", "a" * 16, {"fixed": 1700000000}),
                                  ("runaways", "b" * 16, {"kind": "hang"})]:
        copy = shutil.copytree(bug, out / "default" / folder / name) / "report.json"
        changes |= {"id": name, "signature": name}
        copy.write_text(json.dumps(json.loads(copy.read_text()) | changes))
    html = slime("report", "--stdout").stdout
    top, _, rest = html.partition("Edges over time")
    assert re.findall(r"class=state>(\w+).*?href=#bug-(\w+)", top) == [
        ("open", bug.name), ("fixed", "a" * 16)]
    assert re.findall(r"id=(bugs|fixed|hangs|bug-\w+)", rest) == [
        "bugs", f"bug-{bug.name}", "fixed", "bug-" + "a" * 16, "hangs", "bug-" + "b" * 16]
    check_page(html)


def test_report_ranks_the_properties(slime, out):
    set_stats(out / "default", slime_pulls=17, slime_queue_finds=" ".join("00000050009000000"))
    rows = re.findall(r"<tr><td class=name>(\w+)", slime("report", "--stdout").stdout
                      .partition("id=properties")[2])
    assert rows[:3] == ["mem_num", "bit_num", "fast"]


def test_report_without_the_target(slime, out):
    edges = out / "default/edges"
    edges.write_bytes(edges.read_bytes().replace(b"module /", b"module /gone/"))
    text = Page(slime("report", "--stdout").stdout).text
    assert "A module is left out" in text and "segv" in text


def test_report_in_a_browser(slime, out, tmp_path):
    slime("report")
    flags = ("--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
             "--disable-background-networking --disable-component-update --dump-dom").split()
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    check_page(run(require("chromium"), *flags, f"--user-data-dir={tmp_path}/profile",
                   (out / "report.html").as_uri()).stdout)
