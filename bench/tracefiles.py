"""Reads the formats that `slime-pt coverage` writes."""
import re
import struct


def read_lcov(text: str) -> tuple[dict[str, bool], dict[str, bool]]:
    """Whether each "FILE:LINE" was hit, and whether each function was."""
    lines, functions, path = {}, {}, ""
    for kind, _, rest in (line.partition(":") for line in text.splitlines()):
        first, _, second = rest.partition(",")
        if kind == "SF":
            path = rest
        elif kind == "DA":
            lines[f"{path}:{first}"] = second != "0"
        elif kind == "FNDA":
            functions[second] = first != "0"
    return lines, functions


def read_drcov(data: bytes) -> dict[str, tuple[int, int, list[tuple[int, int]]]]:
    """For each module's path: its base, its end, and the offset and size of each block."""
    header, count, body = re.split(rb"BB Table: (\d+) bbs\n", data, maxsplit=1)
    version, _, table, columns, *rows = header.decode().splitlines()
    assert (version, table) == ("DRCOV VERSION: 2", f"Module Table: version 2, count {len(rows)}")
    assert columns == "Columns: id, base, end, entry, checksum, timestamp, path"
    blocks = list(struct.iter_unpack("<IHH", body))
    assert len(blocks) == int(count)
    return {path: (int(base, 16), int(end, 16),
                   [(offset, size) for offset, size, module in blocks if module == int(number)])
            for number, base, end, *_, path in (row.split(", ", 6) for row in rows)}
