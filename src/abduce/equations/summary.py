"""A result in words: the front, the constants with their errors, and how far the pick can be trusted."""

import math
from typing import Any, NamedTuple

from abduce.equations.expression.printing import quoted
from abduce.equations.expression.tree import free_constants
from abduce.equations.result import POOR_FIT, Formula, Result
from abduce.equations.storage import plain

_ROUNDING = 1e-10
"""An error below this share of a value is that of the arithmetic."""
_MOST_GROUPS_SHOWN, _MOST_LISTED = 20, 8
_STOPPED = {
    "exact": "because the data are explained to their precision",
    "noise": "because what is left looks like noise",
    "budget": "when its budget of work was spent",
    "timeout": "when its time was up",
    "interrupted": "because it was interrupted",
    "condition": "because the stopping condition was met",
    "running": "at a checkpoint",
}


class Constant(NamedTuple):
    name: str
    """Empty unless it is a template's, or differs by group."""
    value: float
    standard_error: float
    unit: str
    group: str | None
    """None if all groups share it."""

    @property
    def is_uncertain(self) -> bool:
        return not self.standard_error <= _ROUNDING * abs(self.value)


def constants(result: Result, formula: Formula) -> list[Constant]:
    """The fitted constants, with one entry for each group of those that differ."""
    found, variation = [], formula.variation
    for i, node in enumerate(free_constants(formula.expr)):
        unit = formula.constant_units[i] if i < len(formula.constant_units) else ""
        if variation and node.name in variation.names:
            for group, values, covariance in zip(result.groups, variation.values, variation.covariances, strict=True):
                found.append(Constant(node.name, float(values[i]), math.sqrt(abs(covariance[i, i])), unit, group))
        else:
            found.append(Constant(node.name, node.value, math.sqrt(abs(formula.covariance[i, i])), unit, None))
    return found


def is_poor(result: Result) -> bool:
    return not result.explained >= POOR_FIT


def statements(result: Result) -> list[str]:
    """Sentences on the pick's fit, its error on unseen rows, outliers, rivals, and why the search stopped."""
    said = [_fit(result)]
    if result.held_out_error is not None and not _is_exact(result):
        unit = f" {result.y_units}" if result.y_units not in (None, "", "1") else ""
        rows = f"{result.held_out_rows:,} rows that the search never saw"
        where = rows if result.held_out_rows else "each row, with the constants fitted to the others,"
        said.append(f"The root mean square error on {where} is {result.held_out_error:.3g}{unit}.")
    if count := len(result.outliers):
        word, places = ("row", result.outliers) if result.outlier_lines is None else ("line", result.outlier_lines)
        listed = ", ".join(map(str, places[:_MOST_LISTED])) + f" and {count - _MOST_LISTED:,} more" * (
            count > _MOST_LISTED
        )
        plural, origin = "s" * (count > 1), ", counted from 0" * (word == "row")
        said.append(f"The fit gave no weight to {count:,} outlier{plural}: {word}{plural} {listed}{origin}.")
    if result.rivals:
        rivals = "; or from ".join(result.text(rival) for rival in result.rivals[:3])
        said.append(f"The data cannot tell this formula from {rivals}.")
    reason = _STOPPED.get(result.stop_reason, f"({result.stop_reason})")
    return [*said, f"The search stopped after {result.seconds:.1f} s, {reason}.", *result.remarks]


def _is_exact(result: Result) -> bool:
    return result.explained > 1 - 1e-15


def _fit(result: Result) -> str:
    best, explained = result.best, max(0.0, result.explained)
    if is_poor(result):
        left = "The residuals hold a pattern that it misses" if result.has_pattern else "The rest looks like noise"
        return f"This is a poor fit: it explains {explained:.0%} of the variance. {left}."
    if _is_exact(result):
        return f"It is exact on {result.rows - len(result.outliers):,} rows, up to the rounding of their digits."
    digits = min(max(math.ceil(-math.log10(max(1 - explained, 1e-16))) - 1, 0), 4)
    share = f"{explained:.{digits}%}" if explained < 0.999999 else "over 99.9999%"
    level = f"{best.noise_level:.3g}" if best.noise_knee is None else f"{100 * best.noise_level:.2g}% of each value"
    if result.misfit is not None:
        level = f"{_two_digits(result.misfit)} times the error bars"
    scatter = "" if math.isnan(result.misfit or 0) else f"scatter by {level}, and "
    left = "hold a pattern, so something is missing from it" if result.has_pattern else "show no pattern"
    return f"It explains {share} of the variance. The residuals {scatter}{left}."


def aligned(rows: list[list[str]]) -> list[str]:
    """Columns of text, set to the right, but for the last, which may be long."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]).rstrip() for row in rows]


def front_table(result: Result) -> str:
    rows = [["", "row", "complexity", "loss", "nats", "formula"]]
    for index, formula in enumerate(result.front):
        numbers = [str(index), f"{formula.complexity:g}", f"{formula.loss:.4g}", f"{formula.description_length:.1f}"]
        rows.append([">" * (index == result.pick), *numbers, result.text(formula)])
    return "\n".join(aligned(rows))


def _two_digits(error: float) -> str:
    return f"{float(f'{error:.2g}'):g}"


def _constant_lines(result: Result) -> list[str]:
    shown = {None, *result.groups[:_MOST_GROUPS_SHOWN]}
    lines = []
    for constant in constants(result, result.best):
        (name, value, error, unit, group), is_uncertain = constant, constant.is_uncertain
        if group in shown and (is_uncertain or name or unit):
            label = f"{name} in group {group} = " if group is not None else f"{name} = " * bool(name)
            lines.append(f"  {label}{value!r}{f' ± {_two_digits(error)}' * is_uncertain} {unit}".rstrip())
    if result.best.variation and (rest := len(result.groups) - _MOST_GROUPS_SHOWN) > 0:
        lines.append(f"  and so on for {rest:,} more groups")
    return lines and ["Fitted constants" + ", with standard errors" * any("±" in line for line in lines) + ":", *lines]


def _concept_lines(result: Result) -> list[str]:
    """Only what the data support is a finding. A hint gets its verdict, whatever that is."""
    hints = [concept for concept in result.concepts if concept.get("source") == "hint"]
    findings = [concept for concept in result.concepts if concept["verdict"] == "supported" and concept not in hints]
    lines = [f"Your hint is {concept['verdict']}: {concept['sentence']}" for concept in hints]
    if findings:
        lines += ["Concepts that the data support:", *(f"  {found['sentence']}" for found in findings[:_MOST_LISTED])]
    return lines


def summary(result: Result) -> str:
    law = f"{quoted(result.target)} = {result.text(result.best)}"
    parts = [[front_table(result)], [law], _constant_lines(result), statements(result), _concept_lines(result)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def as_json_value(result: Result) -> dict[str, Any]:
    """What `abduce fit --json` prints. A number that is not finite is null."""
    front = [
        {"complexity": row.complexity, "loss": row.loss, "score": score}
        | {"description_length": row.description_length, "formula": result.text(row)}
        for row, score in zip(result.front, result.scores, strict=True)
    ]
    value = {
        "formula": result.text(result.best),
        "target": result.target,
        "pick": result.pick,
        "front": front,
        "constants": [constant._asdict() for constant in constants(result, result.best)],
        "explained": result.explained,
        "poor_fit": is_poor(result),
        "noise": {
            "kind": "absolute" if result.best.noise_knee is None else "relative",
            "level": result.best.noise_level,
        },
        "held_out_error": result.held_out_error,
        "outliers": result.outliers if result.outlier_lines is None else result.outlier_lines,
        "rivals": [result.text(rival) for rival in result.rivals],
        "statements": statements(result),
        **{name: getattr(result, name) for name in ("concepts", "stop_reason", "llm", "seed", "seconds")},
    }
    return plain(value)
