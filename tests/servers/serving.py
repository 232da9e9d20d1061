"""Sessions for the test servers, and what comes of them."""
import json
import struct

from bench.daemons import replayable

WAYS = ["plain tcp 80", "poll tcp6 80", "epoll udp 53", "pool unix socket", "threads tcp 80",
        "fork tcp 80 detach", "prefork tcp 80", "dispatch tcp 80", "console tcp 80"]


def write_session(path, *messages):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(replayable(messages))
    return path


def read_session(path):
    data, messages = path.read_bytes(), []
    while data:
        end = 4 + struct.unpack_from("<I", data)[0]
        assert end <= len(data), f"{path} is no sequence of messages"
        messages.append(data[4:end])
        data = data[end:]
    return messages


def report_of(slime, path, *command, flags=("--no-heap-check",)):
    done = slime("run", "--json", *flags, path, "--", *command, check=None)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def said(report, who="server"):
    assert "conversation" in report, report
    return [turn["text"] for turn in report["conversation"]["turns"] if turn["from"] == who]


def bugs(instance):
    return [json.loads(path.read_text()) for path in instance.glob("bugs/*/report.json")]
