"""Count the theorems of a suite that `abduce prove`, or a one-shot baseline, proves.

    python benchmarks/proofs.py SUITE.jsonl RESULTS.jsonl --split test --time 10 --mode abduce --mode baseline

A suite is JSON Lines with `name`, `split`, `header` and `statement`. Each theorem gets a file of its own. Results are
appended as they come, and a theorem that already has one is skipped, so a run can be resumed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COQ_IMPORTS = {
    "minif2f": "Require Import Lia Lra Psatz.\n",
    "tip": "Require Import Lia Lra Psatz.\nFrom Hammer Require Import Tactics.\n",
}


def source(suite, problem, proof=None, imports=False):
    header, statement = problem["header"], problem["statement"].strip()
    if "lean" in suite:
        return f"{header}\n\n{statement} := by\n  {proof or 'sorry'}\n"
    extra = COQ_IMPORTS[suite.partition("_")[0]] if imports else ""
    return f"{extra}{header}\n\n{statement}\nProof.\n" + (f"{proof}\nQed.\n" if proof else "Admitted.\n")


def baseline_proof(suite, problem, seconds, unfold):
    """The first of a few standard tactics that works."""
    variables = re.findall(r"\((\w+) : \(?(?:nat|list|Nat|List|TTree)", problem["statement"])
    if suite.startswith("minif2f"):
        # Naming a tactic that the header does not import would fail the whole file.
        field = ["field"] if re.search(r"Reals|Coquelicot|QArith", problem["header"]) else []
        names = ["lia", "lra", *field, "nia", "nra"]
        tactics = " | ".join(f"solve [timeout {max(seconds // len(names), 1)} {name}]" for name in names)
        return f"intros; first [{tactics}]."
    if "coq" in suite:
        tactics = " | ".join(
            f"solve [timeout {max(seconds // len(variables), 1)} (induction {v}; sauto)]" for v in variables
        )
        return f"first [{tactics}]."
    names = ", ".join(re.findall(r"^def (\S+)", problem["header"], re.M)) if unfold else ""
    closers = f"first | (simp_all [{names}]; done) | grind +lax [{names}]"
    if suite.startswith("verina"):
        return closers
    bound = " ".join(re.findall(r"\((\w+) :", problem["statement"].partition("), (")[0].partition("→ (")[0]))
    inductions = "".join(f" | (induction {v} <;> ({closers}))" for v in variables)
    return f"intro {bound}; intros; first | ({closers}){inductions}"


def run(suite, problem, mode, seconds, extra):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / ("Problem.lean" if "lean" in suite else "Problem.v")
        if mode in ("baseline", "bare"):
            file.write_text(source(suite, problem, baseline_proof(suite, problem, seconds, mode == "baseline"), True))
            try:
                command = ["lean" if "lean" in suite else "coqc", file.name]
                accepted = subprocess.run(command, cwd=folder, capture_output=True, timeout=seconds + 5).returncode == 0
            except subprocess.TimeoutExpired:
                accepted = False
            return {"status": "proved" if accepted else "unproved"}
        file.write_text(source(suite, problem, imports=mode == "imports"))
        command = [sys.executable, "-m", "abduce", "prove", file, "--time", str(seconds), "--jobs", "1", "--json"]
        done = subprocess.run([*command, *extra], capture_output=True, text=True)
        if not done.stdout:
            return {"status": "error", "reason": done.stderr[-600:]}
        report = json.loads(done.stdout)
        return {**report["theorems"][-1], **{key: report[key] for key in ("diff", "llm", "assistant_seconds")}}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--split", help="only this split")
    parser.add_argument("--match", default="", help="only the names that match this regular expression")
    parser.add_argument("--every", type=int, default=1, help="only every nth theorem")
    parser.add_argument("--time", type=int, default=10)
    parser.add_argument(
        "--mode",
        action="append",
        choices=["abduce", "imports", "baseline", "bare"],
        help=(
            "imports: abduce with the Coq baseline's imports; bare: the Lean baseline without the definitions' names"
        ),
    )
    parser.add_argument("--retry", action="store_true", help="run again what is not proved")
    arguments, extra = parser.parse_known_args()

    problems = [json.loads(line) for line in arguments.suite.read_text().splitlines()]
    problems = [p for p in problems if arguments.split in (None, p["split"]) and re.search(arguments.match, p["name"])]
    problems, modes = problems[:: arguments.every], arguments.mode or ["abduce"]
    stored = map(json.loads, arguments.results.read_text().splitlines()) if arguments.results.exists() else []
    results = {(result["problem"], result["mode"]): result for result in stored}
    for problem in problems:
        for mode in modes:
            known = results.get((problem["name"], mode))
            if known and not (arguments.retry and known["status"] != "proved"):
                continue
            start = time.monotonic()
            result = run(arguments.suite.stem, problem, mode, arguments.time, extra)
            result |= {"problem": problem["name"], "mode": mode, "wall": round(time.monotonic() - start, 2)}
            results[problem["name"], mode] = result
            with arguments.results.open("a") as file:
                print(json.dumps(result), file=file)
            print(problem["name"], mode, result["status"], result["wall"], file=sys.stderr)
    for mode in modes:
        chosen = [results[problem["name"], mode] for problem in problems]
        counts = {status: sum(r["status"] == status for r in chosen) for status in ("proved", "refuted", "error")}
        wall, inside = sum(r["wall"] for r in chosen), sum(r.get("assistant_seconds", r["wall"]) for r in chosen)
        print(f"{mode}: {counts} of {len(chosen)} in {wall:.0f} s, {1 - inside / wall:.0%} outside the assistant")


if __name__ == "__main__":
    main()
