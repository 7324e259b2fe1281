"""Ablations of the concept library, on one core. Times are CPU seconds of the whole fit.

python benchmarks/concepts.py transfer       a library learnt on other laws, and the right motif as a hint
python benchmarks/concepts.py wrong-hints    three hints that are wrong, against none
python benchmarks/concepts.py slow-server    work done, and calls made, beside a server that takes 5 s a reply
python benchmarks/concepts.py model --llm NAME --llm-url URL    a real model against none, at equal work
"""

import argparse
import csv
import json
import sys
import tempfile
import warnings
from functools import partialmethod
from pathlib import Path
from statistics import median

import numpy as np
from laws import fit

from abduce.equations.concepts import consulting
from abduce.equations.concepts.library import update_library
from abduce.equations.search.stopping import DEFAULT_ITERATIONS
from abduce.llm import LanguageModel

HERE = Path(__file__).parent
WRONG_MOTIFS = ["sin(?a)**2/cosh(?b)", "erf(?a - ?b)", "atan(?a*exp(-?b))", "cos(?a*log(?b))"]


def transfer(problems: list[dict[str, str]], args: argparse.Namespace) -> None:
    alone, helped, hinted = [], [], []
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as folder:
            # A library that starts empty gives no help, and ends with what that one law taught.
            paths = [Path(folder, f"{problem['id']}.json") for problem in problems]
            runs = [fit(problem, seed, args.seconds, library=p) for problem, p in zip(problems, paths, strict=True)]
            for problem, path, run in zip(problems, paths, runs, strict=True):
                if not run.solved:
                    hinted.append(fit(problem, seed, args.seconds, hints=[problem["motif"]], library=path))
            for problem, own in zip(problems, paths, strict=True):
                library = own.with_suffix(".others")
                for other in paths:
                    update_library(library, [] if other == own else json.loads(other.read_text())["concepts"])
                helped.append(fit(problem, seed, args.seconds, library=library))
            alone += runs
    print("| Condition | Solved | Median seconds, a miss counting as the limit |\n|---|---|---|")
    for label, runs in {"No library": alone, "Library": helped, "Unsolved, with the hint": hinted}.items():
        seconds = median([run.seconds if run.solved else args.seconds for run in runs] or [np.nan])
        print(f"| {label} | {sum(run.solved for run in runs)} of {len(runs)} | {seconds:.2f} |")


def wrong_hints(problems: list[dict[str, str]], args: argparse.Namespace) -> None:
    solved = np.zeros(2, int)
    for seed in range(args.seeds):
        for place, problem in enumerate(problems):
            column = problem["variables"].partition(":")[0]
            hints = [*np.roll(WRONG_MOTIFS, place)[:2].tolist(), f"periodic in {column}"]
            solved += [fit(problem, seed, args.seconds, **given).solved for given in ({}, {"hints": hints})]
    print(f"Of {len(problems) * args.seeds}: {solved[0]} solved with no hints, {solved[1]} with three wrong ones")


def slow_server(problems: list[dict[str, str]], args: argparse.Namespace) -> None:
    sys.path.append(str(HERE.parent / "tests"))
    from scripted_server import ScriptedServer

    formula = "sin(a*b + exp(cos(c*a)))*log(2 + sin(b*c + a*cos(b)))/(1 + tanh(a - c*sin(b))**2)"
    problem = {"id": "out of reach", "formula": formula, "variables": "a:1:5;b:1:5;c:1:5"}
    rng = np.random.default_rng(0)

    def reply(_: str) -> str:
        return "\n".join("y = c1*{}*exp(-c2*{})/(1 + {})".format(*rng.choice(list("abc"), 3)) for _ in range(5))

    with ScriptedServer(reply, delay=5) as server:
        model = {"llm": server.model, "llm_url": server.url}
        for given in [{}, model] * args.seeds:
            result = fit(problem, 0, args.seconds, **given).result
            # By the clock, since waiting for a reply would take no CPU time.
            print(f"{'With' if given else 'No'} model: {result.work / result.seconds / 1e6:.0f} M work a second")
        if args.default_run:
            server.delay = 0
            print("Calls:", fit(problem, 0, niterations=DEFAULT_ITERATIONS, **model).result.llm["calls"])


def model(problems: list[dict[str, str]], args: argparse.Namespace) -> None:
    """The model is asked under the first seed, and the other seeds replay its answers."""
    # The search would otherwise go on while the model writes, and so do more work than its rival.
    LanguageModel.collect = partialmethod(LanguageModel.collect, wait=True)
    consulting._REPLY_TOKENS = args.reply_tokens
    LanguageModel.__init__ = partialmethod(LanguageModel.__init__, timeout=3600)
    warnings.filterwarnings("ignore", "this run differs from the recorded one")
    print("| Problem | Solved, no model | Solved, with it | Formulas used | Rejected |\n|---|---|---|---|---|")
    for problem in problems:
        record = Path(args.records, f"{problem['id']}.json")
        live = {"llm": args.llm, "llm_url": args.llm_url, "llm_max_calls": args.calls, "llm_record": record}
        alone, helped = [], []
        for seed in range(args.seeds):
            given = {"llm_replay": record} if record.exists() else live
            helped.append(fit(problem, seed, niterations=args.iterations, **given))
            alone.append(fit(problem, seed, niterations=args.iterations))
        cells = [sum(run.solved for run in runs) for runs in (alone, helped)]
        cells += [helped[0].result.llm[name] for name in ("formulas_used", "formulas_rejected")]
        print(f"| {problem['id']} | {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    ablations = {"transfer": transfer, "wrong-hints": wrong_hints, "slow-server": slow_server, "model": model}
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cli.add_argument("ablation", choices=ablations)
    cli.add_argument("--suite", type=Path)
    cli.add_argument("--every", type=int, default=1, help="take every Nth problem")
    cli.add_argument("--only", nargs="+", metavar="ID")
    cli.add_argument("--seconds", type=float, default=10)
    cli.add_argument("--seeds", type=int, default=3)
    cli.add_argument("--default-run", action="store_true", help="also count the calls of a whole default run")
    cli.add_argument("--iterations", type=float, default=10)
    cli.add_argument("--calls", type=int, default=4)
    cli.add_argument("--records", type=Path, default="replies", help="where replies are kept, and reused from")
    cli.add_argument("--reply-tokens", type=int, default=320)
    cli.add_argument("--llm")
    cli.add_argument("--llm-url")
    args = cli.parse_args()
    suite = args.suite or HERE / ("concepts_families.csv" if args.ablation == "transfer" else "suites/laws_tuning.csv")
    with suite.open() as file:
        problems = [problem for problem in csv.DictReader(file) if not args.only or problem["id"] in args.only]
    ablations[args.ablation](problems[:: args.every], args)


if __name__ == "__main__":
    main()
