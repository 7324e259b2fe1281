"""Turns off one mechanism of the equation search at a time, at equal work on one core.

python benchmarks/mechanisms.py SUITE... [--every N] [--only ID...] [--without MECHANISM...]
"""

import argparse
import csv
from contextlib import nullcontext
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

from laws import fit

from abduce.equations.kernels import evolution
from abduce.equations.search import exact_readouts, islands, lenses, planner, pool, readouts, surveys, views
from abduce.equations.search.stopping import ITERATION


def nothing(*_, **__) -> tuple:
    return ()


def without_mutations(*kinds: int):
    return patch.dict(islands._MUTATION_ODDS, dict.fromkeys(kinds, 0))


SWITCHES = {
    "nothing": nullcontext(),
    "pursuit": patch.object(readouts, "_pursue", nothing),
    "links": patch.object(lenses.Link, "suits", lambda link, *_: link is lenses.IDENTITY),
    "bowls": patch.object(readouts, "bowl", nothing),
    "pairs": patch.object(exact_readouts.ExactReadouts, "pairs", nothing),
    "ratios": patch.object(exact_readouts.ExactReadouts, "ratios", nothing),
    "periodogram": patch.object(surveys, "waves", nothing),
    "scaled-terms": patch.object(pool.Pool, "_add_scaled", nothing),
    "grafts": without_mutations(evolution.GRAFT),
    "fresh-starts": without_mutations(evolution.AFRESH),
    "rising-price": patch.object(islands.Island, "_reprice", nothing),
    "substitutions": patch.object(views, "lowered_view", lambda *_: None),
    "separation": patch.object(views.Views, "_separated", lambda *_: None),
    "narrowest": patch.object(planner, "_TO_THE_NARROWEST", 0),
}


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cli.add_argument("suites", type=Path, nargs="+")
    cli.add_argument("--every", type=int, default=1, help="take every Nth problem")
    cli.add_argument("--only", nargs="+", metavar="ID")
    cli.add_argument("--without", nargs="+", choices=SWITCHES, default=list(SWITCHES))
    cli.add_argument("--iterations", type=float, default=5)
    cli.add_argument("--seeds", type=int, default=1)
    args = cli.parse_args()
    problems = [row for suite in args.suites for row in csv.DictReader(suite.read_text().splitlines())]
    problems = [problem for problem in problems if not args.only or problem["id"] in args.only][:: args.every]
    print(f"| Without | Solved, of {len(problems) * args.seeds} | Iterations, a miss counting twice the limit |")
    print("|---|---|---|")
    for name in args.without:
        with SWITCHES[name]:
            runs = [fit(each, seed, niterations=args.iterations) for each in problems for seed in range(args.seeds)]
        spent = [max(run.result.work / ITERATION, 0.1) if run.solved else 2 * args.iterations for run in runs]
        print(f"| {name} | {sum(run.solved for run in runs)} | {geometric_mean(spent):.2f} |", flush=True)


if __name__ == "__main__":
    main()
