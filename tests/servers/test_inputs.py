"""What a user's files are taken for: sessions, raw requests and captures."""
import socket
import struct

import pytest

from tests.servers.serving import read_session, report_of, said
from tests.support.campaigns import saved

SYN, ACK = 2, 16
ETHERNET, COOKED = 1, 113


def tcp(ports, sequence, payload=b"", flags=ACK):
    header = struct.pack(">HHIIBB6x", *ports, sequence, 0, 5 << 4, flags)
    return socket.IPPROTO_TCP, header + payload


def udp(ports, payload):
    return socket.IPPROTO_UDP, struct.pack(">HHHH", *ports, 8 + len(payload), 0) + payload


def frame(link, protocol, body):
    """IPv4 behind a VLAN tag and with padding, or IPv6 as `tcpdump -i any` has it."""
    if link == COOKED:
        return bytes(14) + b"\x86\xdd" + struct.pack(">IHBB32x", 6 << 28, len(body), protocol,
                                                     64) + body
    header = struct.pack(">BxH5xB10x", 0x45, 20 + len(body), protocol)
    return bytes(12) + b"\x81\0\0\1\x08\0" + header + body + bytes(6)


def capture(*packets, link=ETHERNET):
    frames = [frame(link, *packet) for packet in packets]
    return struct.pack("<IHH8xII", 0xa1b2c3d4, 2, 4, 65535, link) + b"".join(
        struct.pack("<8xII", len(each), len(each)) + each for each in frames)


def sent(slime, styles, path, content, kind="tcp"):
    path.write_bytes(content)
    return said(report_of(slime, path, styles, "plain", kind, 80), "client")


@pytest.mark.parametrize("kind, content, messages", [
    ("tcp", b"a 1\r\nb\r\nc", [r"a 1\r\n", r"b\r\n", "c"]),
    ("tcp", b"GET /\r\nA: 1\r\n\r\nbody", [r"GET /\r\nA: 1\r\n\r\n", "body"]),
    ("udp", b"a\nb\n", [r"a\nb\n"]),
    ("udp", b"\x16\0\2ab\x17\0\1c", [r"\x16\x00\x02ab", r"\x17\x00\x01c"]),
    ("tcp", b"\xff\xff\xff\xff\1", [r"\xff\xff\xff\xff\x01"]),
    ("udp", b"\0\0\0\0\1\0\0\0a", ["", "a"])])
def test_raw_requests(slime, styles, tmp_path, kind, content, messages):
    assert sent(slime, styles, tmp_path / "raw", content, kind) == messages


@pytest.mark.parametrize("link", [ETHERNET, COOKED])
def test_a_capture_is_put_in_order(slime, styles, tmp_path, link):
    there, back, last = (5000, 80), (80, 5000), 2 ** 32 - 2
    content = capture(tcp((5001, 22), 1, b"other port"), tcp(there, last, flags=SYN),
                      tcp(back, 7, flags=SYN | ACK), tcp(back, 8, b"greeting"),
                      tcp(there, 2, b"two"), tcp(there, last + 1, b"one"),
                      tcp(there, 2, b"twothree"), udp(there, b"datagram"), udp(back, b"answer"),
                      link=link)
    assert sent(slime, styles, tmp_path / "a.pcap", content) == ["one", "two", "three"]
    assert sent(slime, styles, tmp_path / "a.pcap", content, "udp") == ["datagram"]
    assert sent(slime, styles, tmp_path / "cut.pcap", content[:-30]) == ["one", "two", "three"]


def test_each_connection_of_a_capture_is_a_seed(slime, styles, tmp_path):
    (tmp_path / "seeds").mkdir()
    (tmp_path / "seeds/two.pcap").write_bytes(
        capture(tcp((50000, 8080), 1, b"WHO"), tcp((50001, 8080), 1, b"PEER")))
    (tmp_path / "seeds/none.pcap").write_bytes(capture(udp((5000, 53), b"query")))
    done = slime("-i", "seeds", "-o", "out", "-E", 1, "--", styles, "plain", "tcp", 80)
    assert "none.pcap: in this capture no client sends anything that suits tcp:80" in done.stderr
    assert [read_session(path) for path in saved(tmp_path / "out/default")][:2] == [
        [b"WHO"], [b"PEER"]]


@pytest.mark.parametrize("words", [["run"], ["tmin", "-o", "least", "-i"]])
def test_a_capture_without_a_client_is_refused(slime, styles, tmp_path, words):
    (tmp_path / "none.pcap").write_bytes(capture(udp((5000, 53), b"query")))
    done = slime(*words, "none.pcap", "--", styles, "plain", "tcp", 80, check=1)
    assert "none.pcap: in this capture no client sends anything that suits tcp:80" in done.stderr


def test_a_capture_may_be_far_larger_than_an_input(slime, styles, tmp_path):
    answers = [tcp((80, 5000), 60000 * i, bytes(60000)) for i in range(350)]
    content = capture(tcp((5000, 80), 1, b"WHO"), *answers, tcp((5000, 80), 4, b"PEER"))
    (tmp_path / "seeds").mkdir()
    assert sent(slime, styles, tmp_path / "seeds/large.pcap", content) == ["WHO", "PEER"]
    slime("-i", "seeds", "-o", "out", "-E", 1, "--", styles, "plain", "tcp", 80)
    assert read_session(saved(tmp_path / "out/default")[0]) == [b"WHO", b"PEER"]
