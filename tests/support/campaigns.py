"""Campaigns on tests/fuzz/targets/quirks.c, and what they leave."""
import re
import signal

from tests.support.commands import TIMEOUT, read_stats, wait_until

QUIRKS = "tests/fuzz/targets/quirks.c"
LETTERS = b"abcdefghijklmnop"  # each has an edge, as the first byte


def write_seeds(directory, *contents):
    directory.mkdir(parents=True, exist_ok=True)
    for index, content in enumerate(contents):
        (directory / f"seed{index}").write_bytes(content)
    return directory


def saved(instance, shelf="queue"):
    return sorted((instance / shelf).glob("id:*"))


def first_bytes(instance, shelf="queue"):
    return {byte for path in saved(instance, shelf) for byte in path.read_bytes()[:1]}


def figure(instance, key):
    """A number from fuzzer_stats, or 0 while there is no such file."""
    if not (instance / "fuzzer_stats").exists():
        return 0
    return float(read_stats(instance)[key].rstrip("%"))


def assert_no_gaps(instance):
    for shelf in ("queue", "crashes", "hangs"):
        ids = [int(re.match(r"id:(\d{6}),", path.name)[1]) for path in saved(instance, shelf)]
        assert ids == list(range(len(ids)))


def await_true(process, condition):
    """Wait for `condition`; the process must not end first."""
    wait_until(lambda: process.poll() is not None or condition())
    assert process.poll() is None, process.communicate()


def stop(process, number=signal.SIGINT):
    """End a campaign, which must exit with 0, and return all that it printed."""
    process.send_signal(number)
    output = "".join(process.communicate(timeout=TIMEOUT))
    assert process.returncode == 0, output
    return output


def fuzz_until(slime, condition, *words, **options):
    process = slime.start(*words, **options)
    await_true(process, condition)
    return stop(process)
