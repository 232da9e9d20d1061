"""The status screen, in a real terminal."""
import os
import re
import shlex
import shutil
import signal

import pytest

from tests.support.commands import BUILD, read_stats, require, run, wait_until
from tests.tools.sprite import SPRITE_SEEDS


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, directory, target):
        self.server = [require("tmux"), "-u", "-f", "/dev/null", "-S", "tmux.socket"]
        self.directory = directory
        self.target = target
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "bash --norc")
        self.type("unset HISTFILE NO_COLOR; export LC_ALL=C.UTF-8; PS1='$ '; clear")

    def tmux(self, *words):
        return run(*self.server, *words, cwd=self.directory).stdout

    def type(self, line):
        self.tmux("send-keys", "-l", line + "\n")

    def fuzz(self, *options, before="", after=""):
        words = [str(word) for word in (BUILD / "slime-pt", "-i", SPRITE_SEEDS, *options,
                                        "--", self.target, "@@")]
        self.type(f"{before} {shlex.join(words)} {after}")

    def wait_for(self, pattern, *options):
        def matching():
            text = self.tmux("capture-pane", "-p", *options)
            return re.search(pattern, text, re.MULTILINE) and text
        return wait_until(matching)

    def modes(self):
        device, screen = self.tmux("display", "-p", "#{pane_tty} #{alternate_on}#{cursor_flag}"
                                   ).split()
        return screen, run("stty", "-g", "-F", device).stdout


@pytest.fixture
def terminal(tmp_path, build):
    # An optimizer may unroll the faulty loop, and each copy of it counts as a bug.
    terminal = Terminal(tmp_path, build("examples/sprite.c", "-O0"))
    yield terminal
    terminal.tmux("kill-server")


def test_everything_fits_in_80_by_24(terminal):
    terminal.fuzz()
    text = terminal.wait_for(r"unique bugs +1\b[\s\S]*Latest bug: segv.*\s.*resumes")
    assert re.search(r"execs/s now +[\d,]+ ", text)
    assert re.search(r"tracer +(soft|pt) ", text) and re.search(r"reset +in-place ", text)
    assert re.search(r"last find +\d+.*s ago", text) and re.search(r"stability +100.0%", text)
    assert "Edges over time" in text and "█" in text
    assert re.search(r"SLIME (warm-up|explo\w+), [\d,]+ pulls?", text)
    queues = "\n".join(text.partition("finds\n")[2].splitlines()[:6])
    assert len(re.findall(r"[a-z_]+ +[\d.k]+ +[\d.k]+", queues)) == 17


def test_a_problem_is_told_in_words(terminal, build):
    moody = build("tests/tools/programs/moody.c")
    terminal.type(shlex.join([str(BUILD / "slime-pt"), "--", str(moody)]))
    terminal.wait_for(r"─\n Stability is \d+%: the same input[\s\S]*Turn off")


def test_resizing(terminal):
    terminal.fuzz()
    terminal.wait_for("rare_file")
    for columns, rows in [(3, 2), (20, 5), (200, 60), (80, 24)]:
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        if columns >= 80:
            terminal.wait_for(rf"\A slime-pt(.*\n){{{rows - 4}}} ─{{{columns - 2}}}$")
        else:
            terminal.wait_for(r"\A.*\n Sp" if rows > 2 else r"\A s")


@pytest.mark.parametrize("ending", ["C-c", "C-z", signal.SIGTERM])
def test_the_terminal_is_given_back(terminal, tmp_path, ending):
    terminal.type("echo ready-$?; read")
    terminal.wait_for("ready-0")
    before = terminal.modes()
    terminal.type("")
    terminal.fuzz(after="; echo ended-$?; read")
    terminal.wait_for("rare_file")
    assert terminal.modes() != before
    if isinstance(ending, str):
        terminal.tmux("send-keys", ending)
    else:
        os.kill(int(read_stats(tmp_path / "slime-out/default")["fuzzer_pid"]), ending)
    terminal.wait_for("ended-148" if ending == "C-z" else "ended-0")
    assert terminal.modes() == before
    if ending == "C-z":
        terminal.type("\nfg")
        terminal.wait_for("rare_file")


@pytest.mark.parametrize("setting, coloured", [("", True), ("NO_COLOR=1", False)])
def test_no_color(terminal, setting, coloured):
    terminal.fuzz(before=setting)
    text = terminal.wait_for("rare_file", "-e")
    assert bool(re.search(r"\x1b\[3[0-8]", text)) == coloured


def test_ascii_locale(terminal):
    terminal.fuzz(before="LC_ALL=C")
    assert terminal.wait_for("rare_file.*\n.*\n -{78}").isascii()


@pytest.mark.parametrize("before, after", [("AFL_NO_UI=1", ""), ("TERM=dumb", ""), ("", "&"),
                                           ("TERM=no-such-terminal", ""), ("", "| cat")])
def test_log_lines_where_a_screen_will_not_do(terminal, before, after):
    terminal.fuzz("-V", 30, before=before, after=after)
    terminal.wait_for(r"\[\d+s\] .* execs \(.*/s\), \d+ edges?", "-J")
    assert terminal.modes()[0] == "01"


def test_names_stay_text(terminal, tmp_path):
    shutil.copy(terminal.target, tmp_path / "a\x1b[2Jb")
    terminal.type(f"{shlex.quote(str(BUILD))}/slime-pt -- ./a*b @@")
    assert r"$'./a\x1b[2Jb' @@" in terminal.wait_for("rare_file")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_one_screen_for_all_instances(terminal):
    terminal.fuzz("-j", 2)
    terminal.wait_for(r"2 of 2 instances running[\s\S]*unique bugs +1\b")
