"""`slime-pt decode` against libipt on other projects' traces. See docs/intel-pt.md."""
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from bench import pt_traces
from tests.support.commands import require, run

ROOT = Path(os.environ.get("PT_TRACES", ""))
pytestmark = [pytest.mark.wide,
              pytest.mark.skipif("PT_TRACES" not in os.environ, reason="PT_TRACES is not set")]
TOTALS = re.compile(r"(\d+) instructions, (\d+) conditional and (\d+) indirect")


def decode(slime, trace, options):
    """libipt's edges, which the memo must give too, and what libipt adds in words."""
    runs = [slime("decode", trace, *options, *more, check=None) for more in ([], ["--libipt"])]
    ours, theirs = (Counter({(branch, destination): int(count) for branch, destination, count
                             in map(str.split, done.stdout.splitlines())}) for done in runs)
    # After code that is missing, the memo goes on sooner.
    assert ours >= theirs if "no --image holds" in runs[0].stderr else ours == theirs, trace
    return theirs, runs[1].stderr


def check_recorded(slime, name, traces):
    totals = Counter()
    for trace in traces:
        edges, notes = decode(slime, trace.path, trace.options())
        instructions, conditional, indirect = map(int, TOTALS.search(notes).groups())
        assert instructions and conditional <= edges.total() <= conditional + indirect
        totals.update(traces=1, instructions=instructions, edges=len(edges), passes=edges.total())
        totals.update({kind: int(count)
                       for kind, count in re.findall(r"(overflows|errors): (\d+)", notes)})
    assert totals
    print(f"\n{name}: {dict(totals)}", end=" ")


@pytest.mark.parametrize("name", pt_traces.LIBXDC_TRACES)
def test_libxdc(slime, tmp_path, name):
    check_recorded(slime, name, [pt_traces.libxdc_trace(ROOT, name, tmp_path)])


def test_arcus(slime, tmp_path):
    check_recorded(slime, "ARCUS", (pt_traces.griffin_trace(log, tmp_path / str(number))
                                    for number, log in enumerate(pt_traces.griffin_logs(ROOT))))


def test_dynamorio(slime):
    check_recorded(slime, "DynamoRIO", [pt_traces.dynamorio_trace(ROOT)])


def is_branch(code):
    """Whether `code` starts with a conditional branch, or a near indirect jump or call."""
    code = code.lstrip(bytes([0x2e, 0x3e, 0x66, 0x67, 0xf2, 0xf3, *range(0x40, 0x50)])) + b"\0\0"
    return (code[0] >> 4 == 7 or 0xe0 <= code[0] <= 0xe3 or (code[0], code[1] >> 4) == (0x0f, 8)
            or (code[0] == 0xff and code[1] >> 3 & 7 in (2, 4)))


def expected_edges(flow, code, origin):
    """From a case's listing of instructions and events: the edges between neighbouring
    instructions, and the branches that come before an event, which may or may not show where
    they led."""
    steps = [int(found[1], 16) if (found := re.match(r"(?:\? )?([0-9a-f]{16})", line)) else None
             for line in flow.splitlines() if line.strip() not in ("", "[block]")]
    certain, open_ended = Counter(), Counter()
    for here, after in zip(steps, steps[1:] + [None]):
        if here is not None and is_branch(code[here - origin:]):
            if after is None:
                open_ended[hex(here)] += 1
            else:
                certain[hex(here), hex(after)] += 1
    return certain, open_ended


def run_flow_case(slime, source, text, cpu):
    """Returns how many passes of edges it has."""
    cpu_option = ["--cpu", cpu] if cpu else []
    made = run(require("pttc"), *cpu_option, source.name, cwd=source.parent).stdout.split()
    flow = (source.parent / next(name for name in made if "-ptxed" in name)).read_text()
    origin = int(re.search(r"^org (\w+)", text, re.M)[1], 16)
    code = source.with_suffix(".bin")
    options = [*cpu_option, "--image", f"{code}@{origin:x}"]
    if found := re.search(r"addr0_a (\w+) --filter:addr0_b (\w+)", text):
        options += ["--filter", f"{found[1]}-{int(found[2], 16) + 1:x}"]

    edges, _ = decode(slime, source.with_suffix(".pt"), options)
    if not re.search(r"opt:ptxed.*--quiet", text):
        certain, open_ended = expected_edges(flow, code.read_bytes(), origin)
        assert not certain - edges, source.name
        surplus = Counter(branch for branch, _ in (edges - certain).elements())
        assert not surplus - open_ended, source.name
    return edges.total()


def test_libipt_flow_cases(slime, tmp_path):
    totals = Counter()
    for source in sorted((ROOT / "libipt/test/src").glob("*.ptt")):
        text = source.read_text()
        if ".exp(ptxed)" not in text or re.search(r"bits (16|32)|\((16|32)bit\)", text):
            continue
        totals["cases"] += 1
        for cpu in re.findall(r"^;\s*cpu\s+([\d/]+)\s*$", text, re.M) or [None]:
            copy = Path(shutil.copy(source, tmp_path))
            totals.update(runs=1, passes=run_flow_case(slime, copy, text, cpu))
    assert totals
    print(f"\nlibipt: {dict(totals)}", end=" ")
