"""Time `prove` and `conjecture` on generated files of growing size, through Python and the command.

    python benchmarks/proofs_scale.py --size 3 --size 20 --size 200

For `prove` a file has that many functions, each with a theorem. For `conjecture` it has the functions alone.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

# A definition and its theorem, in Coq and in Lean. F is the function's name and K a number.
SHAPES = {
    ".v": [
        (
            "Fixpoint F (l : list nat) : list nat := match l with nil => nil | x :: r => x + K :: F r end.",
            "forall l, length (F l) = length l",
        ),
        (
            "Fixpoint F (l : list nat) : nat := match l with nil => 0 | x :: r => K + x + F r end.",
            "forall l m, F (l ++ m) = F l + F m",
        ),
        ("Definition F (a b : nat) : nat := if Nat.leb a b then b + K else a.", "forall a b, a <= F a b"),
    ],
    ".lean": [
        ("def F : List Nat → List Nat\n  | [] => []\n  | x :: r => (x + K) :: F r", "∀ l, (F l).length = l.length"),
        ("def F : List Nat → Nat\n  | [] => 0\n  | x :: r => K + x + F r", "∀ l m, F (l ++ m) = F l + F m"),
        ("def F (a b : Nat) : Nat := if a ≤ b then b + K else a", "∀ a b, a ≤ F a b"),
    ],
}
THEOREM = {".v": "Theorem F_spec : {}.\nAdmitted.", ".lean": "theorem F_spec : {} := by\n  sorry"}
IN_PYTHON = {
    "prove": "print(sum(t.status == 'proved' for t in abduce.prove(path, time=seconds, jobs=1).theorems))",
    "conjecture": "print(len(abduce.conjecture(path, time=seconds).theorems))",
}


def source(suffix, size, theorems):
    generator = random.Random(size)
    parts = ["Require Import List.\nOpen Scope list_scope."] * (suffix == ".v")
    for index in range(size):
        definition, statement = SHAPES[suffix][index % 3]
        text = f"{definition}\n{THEOREM[suffix].format(statement)}" if theorems else definition
        parts.append(re.sub(r"\bF(?![a-z])", f"f{index}", text).replace("K", str(generator.randint(1, 4))))
    return "\n\n".join(parts) + "\n"


def measure(command):
    """What it prints, its seconds, and the peak of the private memory of all its processes in MB."""
    start, peak = time.monotonic(), 0
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    while True:
        try:
            return process.communicate(timeout=0.25)[0], time.monotonic() - start, peak >> 20
        except subprocess.TimeoutExpired:
            try:
                memory = [each.memory_info() for each in (process, *process.children(recursive=True))]
            except psutil.Error:
                continue
            peak = max(peak, sum(info.rss - info.shared for info in memory))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, action="append", required=True)
    parser.add_argument("--time", type=int, default=10)
    parser.add_argument("--job", action="append", choices=IN_PYTHON)
    parser.add_argument("--suffix", action="append", choices=SHAPES)
    parser.add_argument("--through", action="append", choices=["command", "python"])
    arguments = parser.parse_args()
    cases = (
        (job, suffix, size, through)
        for job in arguments.job or IN_PYTHON
        for suffix in arguments.suffix or SHAPES
        for size in arguments.size
        for through in arguments.through or ("command", "python")
    )
    for job, suffix, size, through in cases:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"Scale{suffix}"
            path.write_text(source(suffix, size, job == "prove"))
            if through == "python":
                line = ["-c", f"import abduce; path, seconds = {str(path)!r}, {arguments.time}; {IN_PYTHON[job]}"]
            else:
                line = ["-m", "abduce", job, str(path), "--time", str(arguments.time), "--json"]
                line += ["--jobs", "1"] * (job == "prove")
            output, seconds, megabytes = measure([sys.executable, *line])
        found = json.loads(output)
        proved = found if through == "python" else sum(t.get("status", "proved") == "proved" for t in found["theorems"])
        print(f"{job} {suffix} {size} {through}: {proved} proved in {seconds:.1f} s, {megabytes} MB", flush=True)


if __name__ == "__main__":
    main()
