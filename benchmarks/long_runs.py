"""The answer to Ctrl-C, and memory through a long run.

    python benchmarks/long_runs.py [--memory SECONDS]

Memory is read from /proc, so that part needs Linux.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ABDUCE = [sys.executable, "-m", "abduce"]


def write_table(path, rows):
    """A random smooth surface: whatever a formula leaves of it is still a pattern."""
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (rows, 5)), columns=list("abcde"))
    rng = np.random.default_rng(1)
    waves = np.sin(table[["a", "b", "c"]].to_numpy() @ rng.normal(0, 1, (3, 60)) + rng.uniform(0, 7, 60))
    table.assign(y=waves.sum(axis=1)).to_parquet(path)


def searching(table):
    """A search with an hour to go, which has written its first checkpoint."""
    shutil.rmtree("long", ignore_errors=True)
    process = subprocess.Popen(
        [*ABDUCE, "fit", table, "--time", "3600", "--jobs", "1", "--out", "long"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not Path("long/run.json").exists() and process.poll() is None:
        time.sleep(0.05)
    return process


def interrupt(title, process):
    began = time.perf_counter()
    process.send_signal(signal.SIGINT)
    if b"interrupted" not in process.communicate()[0]:
        sys.exit("the interrupted search printed no front")
    print(f"{title:44}{time.perf_counter() - began:6.2f} s wall", flush=True)


def main():
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cli.add_argument("--memory", type=float, default=0, help="also watch a search of 500,000 rows for this long")
    args = cli.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_table("hard.parquet", 1000)
        interrupt("from Ctrl-C to the front, 1,000 rows", searching("hard.parquet"))
        if args.memory:
            write_table("hard.parquet", 500_000)
            process, sizes = searching("hard.parquet"), []
            for _ in range(10):
                time.sleep(args.memory / 10)
                if process.poll() is not None:
                    sys.exit("the long search ended early")
                sizes.append(int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]))
            print(f"MB at each tenth of {args.memory:g} s:", *(f"{size / 1e3:.0f}" for size in sizes))
            interrupt("from Ctrl-C to the front, 500,000 rows", process)


if __name__ == "__main__":
    main()
