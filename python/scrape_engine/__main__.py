"""Lets `python -m scrape_engine` stand for `engine`, in case pip has put that program where the PATH does not lead."""

import os
import signal
import subprocess
import sys

from ._process import find_engine

if __name__ == "__main__":
    command = [find_engine(), *sys.argv[1:]]
    if sys.platform == "win32":
        # Windows cannot replace a process. The engine gets Ctrl-C itself, and is waited for while it stops.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    os.execvp(command[0], command)
