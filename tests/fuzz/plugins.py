#!/usr/bin/env python3
"""Fuzzes the parsers inside the built-in plugins, which libFuzzer cannot see into: plugins.py ENGINE COUNT SAMPLE...

It damages the sample files at random, and has the engine replay them from a WARC file. A plugin may refuse a file. One
that panics, or runs out of time or memory, is a finding, and its file is kept in tests/fuzz/artifacts/.
"""

import io
import json
import mimetypes
import random
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PLUGINS = ["article", "content", "list", "markdown", "product", "seo", "structured", "table"]
FINDING = re.compile("panic|trap|unreachable|stack|`timeout`|`memory`")
ODD_PIECES = [b"0", b"-1", b"99999999999", b"1e308", b"\xff", "é".encode(), b"<", b"[", b"(", b'"', b"\n"]


def damage(data: bytes, rng: random.Random, max_changes: int = 20) -> bytes:
    """Replaces, removes or repeats a few short pieces."""
    damaged = bytearray(data)
    for _ in range(rng.randint(1, max_changes)):
        start = rng.randrange(len(damaged) + 1)
        end = start + rng.choice([1, 1, 2, 8, 200])
        damaged[start:end] = rng.choice([rng.choice(ODD_PIECES), b"", damaged[start:end] * rng.choice([2, 50])])
    return bytes(damaged)


def damage_inside_zip(data: bytes, rng: random.Random) -> bytes:
    """Damages one of an archive's files, since damage to the compressed bytes would never reach its parser."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(result, "w") as target:
        chosen = rng.choice(source.namelist())
        for name in source.namelist():
            target.writestr(name, damage(source.read(name), rng) if name == chosen else source.read(name))
    return result.getvalue()


def warc_record(name: str, body: bytes) -> bytes:
    """Returns the record of a response for a file of this name."""
    block = f"HTTP/1.1 200 OK\r\nContent-Type: {mimetypes.guess_type(name)[0]}\r\n\r\n".encode() + body
    fields = f"WARC-Type: response\r\nWARC-Target-URI: http://a.example/{name}\r\nContent-Length: {len(block)}"
    return f"WARC/1.1\r\n{fields}\r\n\r\n".encode() + block + b"\r\n\r\n"


def main() -> int:
    """Prints each finding, and returns the status to exit with."""
    engine, count, *samples = sys.argv[1:]
    rng = random.Random(count)
    files = {}
    for number in range(int(count)):
        sample = Path(rng.choice(samples))
        change = damage_inside_zip if zipfile.is_zipfile(sample) else damage
        files[f"{number}{sample.suffix}"] = change(sample.read_bytes(), rng)

    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "fuzz.toml")
        config.write_text("".join(f'[[plugin]]\npath = "builtin:{name}"\n' for name in PLUGINS))
        archive = Path(folder, "fuzz.warc")
        archive.write_bytes(b"".join(warc_record(name, body) for name, body in files.items()))
        subprocess.run([engine, "replay", config, archive], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        log = subprocess.run([engine, "export", config, "--pages"], capture_output=True, check=True).stdout

    pages = [json.loads(line) for line in log.splitlines()]
    findings = [page for page in pages if FINDING.search(page.get("detail") or "")]
    artifacts = Path(__file__).with_name("artifacts")
    for page in findings:
        name = page["url"].rpartition("/")[2]
        artifacts.mkdir(exist_ok=True)
        (artifacts / name).write_bytes(files[name])
        print(f"{artifacts / name}: {page['detail']}")
    print(f"{len(pages)} of {count} files were read, with {len(findings)} findings.")
    return 0 if len(pages) == len(files) and not findings else 1


if __name__ == "__main__":
    sys.exit(main())
