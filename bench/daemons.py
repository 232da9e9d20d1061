"""Debian's own servers, each with a small configuration and one session."""
import grp
import pwd
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

QUERY = b"\x12\x34\1\0\0\1\0\0\0\0\0\0\3www\7example\3com\0\0\1\0\1"
GET = b"GET /index.html HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n"


def replayable(messages: Iterable[bytes]) -> bytes:
    return b"".join(struct.pack("<I", len(message)) + message for message in messages)


def write_site(folder: Path) -> Path:
    (folder / "www").mkdir()
    (folder / "www/index.html").write_text("<h1>Hello</h1>\n")
    return folder / "www"


def configure(folder: Path, text: str) -> str:
    (folder / "server.conf").write_text(text)
    return str(folder / "server.conf")


def dnsmasq(folder: Path, port: int) -> list[str]:
    return ["--keep-in-foreground", "--conf-file=" + configure(folder, f"""
port={port}
listen-address=127.0.0.1
bind-interfaces
no-resolv
no-hosts
pid-file={folder}/pid
log-facility={folder}/log
address=/example.com/192.0.2.1
txt-record=example.com,text
""")]


def lighttpd(folder: Path, port: int) -> list[str]:
    return ["-D", "-f", configure(folder, f"""
server.document-root = "{write_site(folder)}"
server.bind = "127.0.0.1"
server.port = {port}
""")]


def nginx(folder: Path, port: int) -> list[str]:
    temporary = "".join(f"{kind}_temp_path {folder}/{kind}; "
                        for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    return ["-e", "stderr", "-c", configure(folder, f"""
daemon off;
pid {folder}/pid;
events {{}}
http {{
    access_log off;
    {temporary}
    server {{ listen 127.0.0.1:{port}; root {write_site(folder)}; }}
}}
""")]


def redis(folder: Path, port: int) -> list[str]:
    return [configure(folder, f'bind 127.0.0.1\nport {port}\nsave ""\ndir {folder}\n')]


def proftpd(folder: Path, port: int) -> list[str]:
    owner = folder.stat()
    user, group = owner.st_uid or 65534, owner.st_gid or 65534
    # The password is "secret".
    (folder / "passwd").write_text(
        f"fuzz:$1$salt$ez2vlPGdaLYkJam5pWs/Y1:{user}:{group}::{write_site(folder)}:/bin/sh\n")
    (folder / "passwd").chmod(0o600)
    return ["--nodaemon", "-c", configure(folder, f"""
DefaultAddress 127.0.0.1
SocketBindTight on
Port {port}
User {pwd.getpwuid(user).pw_name}
Group {grp.getgrgid(group).gr_name}
UseIPv6 off
UseReverseDNS off
PidFile {folder}/pid
ScoreboardFile off
WtmpLog off
DelayEngine off
AuthOrder mod_auth_file.c
AuthUserFile {folder}/passwd
RequireValidShell off
""")]


@dataclass(frozen=True)
class Daemon:
    name: str
    arguments: Callable[[Path, int], list[str]]  # writes its files to a folder, for a port
    transport: str
    messages: list[bytes]
    answer: bytes  # a part of what it says to them

    def write_seed(self, folder: Path) -> Path:
        (folder / "seeds").mkdir()
        (folder / "seeds/session").write_bytes(replayable(self.messages))
        return folder / "seeds/session"


DAEMONS = [
    Daemon("dnsmasq", dnsmasq, "udp", [QUERY], b"example"),
    Daemon("lighttpd", lighttpd, "tcp", [GET], b"Hello"),
    Daemon("nginx", nginx, "tcp", [GET], b"Hello"),
    Daemon("redis-server", redis, "tcp",
           [b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$5\r\nvalue\r\n", b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n"],
           b"value"),
    Daemon("proftpd", proftpd, "tcp",
           [b"USER fuzz\r\n", b"PASS secret\r\n", b"CWD .\r\n", b"QUIT\r\n"], b"250 CWD"),
]
