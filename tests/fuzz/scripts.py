#!/usr/bin/env python3
"""Fuzzes the compiler of JavaScript and TypeScript plugins through the engine: scripts.py ENGINE COUNT SAMPLE...

It damages the sample scripts at random, and has the engine check a config with each. A script may be refused. One that
makes the compiler or the engine panic is a finding, and it is kept in tests/fuzz/artifacts/.
"""

import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from plugins import damage

FINDING = re.compile(rb"panicked|wasm trap|unreachable")
ORDINARY_STATUSES = (0, 1, 2)


def main() -> int:
    """Prints each finding, and returns the status to exit with."""
    engine, count, *samples = sys.argv[1:]
    rng = random.Random(count)
    accepted = 0
    findings = 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(int(count)):
            sample = Path(rng.choice(samples))
            script = Path(folder, f"{number}{sample.suffix}")
            script.write_bytes(damage(sample.read_bytes(), rng, max_changes=3))
            config = Path(folder, "fuzz.toml")
            config.write_text(f'crawl.seeds = ["http://127.0.0.1/"]\n[[plugin]]\npath = "{script.name}"\n')

            result = subprocess.run([engine, "check", config], capture_output=True)
            accepted += result.returncode == 0
            if result.returncode not in ORDINARY_STATUSES or FINDING.search(result.stderr):
                findings += 1
                kept = Path(__file__).with_name("artifacts") / script.name
                kept.parent.mkdir(exist_ok=True)
                kept.write_bytes(script.read_bytes())
                print(f"{kept}: status {result.returncode}: {result.stderr.decode(errors='replace')}")
    print(f"{accepted} of {count} scripts were accepted, with {findings} findings.")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
