"""`abduce suggest`: propose the next measurements."""

import json
from string import ascii_uppercase
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from abduce.cli import options
from abduce.errors import InputError

if TYPE_CHECKING:
    from abduce.equations.suggest import Suggestion


def suggest(
    run: options.Run,
    bounds: Annotated[
        list[str] | None,
        Option(
            "--bounds",
            metavar="NAME=LOW:HIGH",
            help="Where an input can be set; or NAME=VALUE, or NAME=A,B,C. By default the range of its data.",
        ),
    ] = None,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="How many measurements, by default 5.")] = 5,
    group: options.GroupLabel = None,
    as_json: options.Json = False,
) -> None:
    """Propose the measurements that best separate the formulas still plausible."""
    from abduce.equations import suggest as design
    from abduce.equations.storage import load_run, plain
    from abduce.equations.summary import aligned

    results = load_run(run).results
    found = design.suggest(results, dict(map(_bound, bounds or ())), count, group)
    if as_json:
        targets = [result.target for result in results]
        values = [
            {
                "point": dict(zip(results[0].names, point, strict=True)),
                "predicted": dict(zip(targets, predicted, strict=True)),
                "separates": separates,
            }
            for point, predicted, separates in found
        ]
        print(json.dumps(plain(values), indent=1))
        return
    pairs = [pair for each in found for pair in each.separates]
    texts = dict.fromkeys([*(first for first, _ in pairs), *(second for _, second in pairs)])
    letters = {text: ascii_uppercase[i % 26] * (1 + i // 26) for i, text in enumerate(texts)}
    rows = [
        [*(f"{x:.15g}" for x in each.point), *(f"{y:.4g}" for y in each.predicted), _told(each, letters)]
        for each in found
    ]
    print("\n".join(aligned([design.headings(results), *rows])), end="\n\n")
    for text, letter in letters.items():
        print(f"{letter}  {text}")
    if not letters:
        print("No single measurement here would separate the formulas found. These test the pick where least is known.")


def _told(suggestion: "Suggestion", letters: dict[str, str]) -> str:
    others: dict[str, list[str]] = {}
    for first, second in suggestion.separates:
        others.setdefault(letters[first], []).append(letters[second])
    return "; ".join(f"{first} from {', '.join(sorted(rest))}" for first, rest in others.items()) or "-"


def _bound(item: str) -> tuple[str, Any]:
    name, _, text = item.rpartition("=")
    try:
        if name and text.count(":") == 1:
            return name.strip(), tuple(map(float, text.split(":")))
        if name:
            return name.strip(), set(map(float, text.split(",")))
    except ValueError:
        pass
    raise InputError(f"--bounds takes NAME=LOW:HIGH, NAME=VALUE or NAME=A,B,C, with decimal points, not {item!r}")
