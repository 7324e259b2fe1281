"""`abduce compare`: fit rival forms and rank them by held-out error."""

import json
import sys
from typing import Annotated

from typer import Option

from abduce.cli import options


def compare(
    file: options.Table,
    form: Annotated[
        list[str], Option("--form", metavar="FORM", help="Such as 'A*exp(-k*t)'. Give one for each rival.")
    ],
    target: Annotated[
        str | None, Option("--target", metavar="COLUMN", help="The column to explain, by default the last.")
    ] = None,
    features: options.Features = None,
    ignore: options.Ignore = None,
    sigma: options.Sigma = None,
    weights: options.Weights = None,
    group: options.Group = None,
    derivative: options.Derivative = None,
    folds: Annotated[int, Option("--folds", metavar="N", help="Hold out this many parts in turn, by default 5.")] = 5,
    iterations: Annotated[
        float | None, Option("--iterations", metavar="N", help="The budget of each fit, by default 6.")
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="N", min=0, help="The random seed, by default 0.")] = 0,
    jobs: options.Jobs = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Fit rival forms to a table, and rank them by their error on held-out rows."""
    from abduce.cli.dataset import read_datasets
    from abduce.equations import comparison
    from abduce.equations.settings import Settings
    from abduce.equations.storage import plain
    from abduce.equations.summary import aligned

    (data,), notes = read_datasets(
        file,
        None if target is None else [target],
        features=features,
        ignore=ignore,
        sigma=sigma,
        weights=weights,
        group=group,
        derivatives=derivative,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
    )
    for note in notes:
        print(note, file=sys.stderr)
    found = comparison.compare(form, data, Settings(niterations=iterations, n_jobs=jobs, random_state=seed), folds)
    lines = [] if data.lines is None else data.lines[found.outliers].tolist()
    if as_json:
        forms = [standing._asdict() for standing in found.standings]
        print(json.dumps(plain({"forms": forms, "relative": found.is_relative, "outliers": lines}), indent=1))
        return
    scale, unit = (100, "%") if found.is_relative else (1, "")
    rows = [["held-out error", "spread", "behind", "constants", "form"]]
    for each in found.standings:
        errors = [
            f"{scale * each.held_out_error:.4g}{unit}",
            f"± {scale * each.spread:.2g}{unit}",
            f"{each.behind:.1f}",
        ]
        rows += [[*errors, str(each.free_constants), each.form], ["", "", "", "", f"  {each.formula}"]]
    print("\n".join(aligned(rows)))
    print("\nA form that is less than 2 standard errors behind the first is not shown to be worse.")
    if lines:
        print(f"Outliers to every form are not counted: {len(lines):,}, the first on line {lines[0]}.")
