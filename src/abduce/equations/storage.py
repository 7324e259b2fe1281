"""Results as versioned JSON: a saved model is one file, and a run is a folder that also holds a sample of the rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.custom import define
from abduce.equations.expression.tree import Expr, columns_of, free_constants, variable
from abduce.equations.result import Formula, Result, Sample, Variation
from abduce.errors import InputError
from abduce.runs.atomic import FilePath
from abduce.runs.stored import read_json, write_json

KIND, VERSION = "equations", 1
RUN_FILE = "run.json"
_DEEPEST = 200
_SINGLE_FLAGS = ("file", "encoding", "decimal", "sheet", "weights", "group")


@dataclass
class Run:
    results: list[Result]
    """One for each target. Each has its `sample` of the rows, if this is a run folder."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The estimator's parameters that differ from their defaults, as JSON values."""
    command: str | None = None
    """The command line that repeats the run, or None if it was made from Python."""
    notes: list[str] = field(default_factory=list)
    """Sentences on how the table was read."""
    derivatives: list[str] = field(default_factory=list)
    """The columns that `--derivative` added, as it takes them."""
    has_names: bool = True
    """False if the columns came as an array, and were named x0, x1, ..."""
    table_flags: dict[str, Any] = field(default_factory=dict)
    """The file and the flags that read it and chose its columns, each as text or a list of texts."""


def load_run(path: FilePath, operators: Sequence[ops.Operator] = ()) -> Run:
    """Open a run folder or a saved model. `operators` are the user's functions that no formula describes."""
    file = Path(path)
    if file.is_dir() and not (file := file / RUN_FILE).exists():
        raise InputError(f"{path} is not a run folder: it has no {RUN_FILE}")
    content = read_json(file, KIND, VERSION)
    try:
        known = {op.name: op for op in (*ops.OPERATORS, ops.REGION)}
        for name, definition in content["operators"].items():
            supplied = next((op for op in operators if op.name == name), None)
            if definition is None and supplied is None:
                raise InputError(
                    f"{path} uses the Python function {name!r} as an operator; "
                    f"supply it with SymbolicRegressor.load(path, operators=[{name}])"
                )
            known[name] = supplied if supplied and definition is None else define(definition)
        results = [_read_result(stored, known) for stored in content["results"]]
        _require(bool(results) and all(result.names == results[0].names for result in results))
        command = None if content["command"] is None else str(content["command"])
        notes, derivatives = _each(str, content["notes"]), _each(str, content["derivatives"])
        flags = {
            name: str(value) if name in _SINGLE_FLAGS else _each(str, value)
            for name, value in content.get("table_flags", {}).items()
        }
        return Run(results, dict(content["settings"]), command, notes, derivatives, bool(content["has_names"]), flags)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{file} is damaged ({type(error).__name__}: {str(error)[:80]})") from None


def save_model(path: FilePath, run: Run) -> None:
    """One file, without any rows. It replaces an earlier saved model, but no run and no other kind of file."""
    file = Path(path)
    if file.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file, such as {file / 'model.json'}")
    if file.is_file() and file.stat().st_size and read_json(file, KIND, VERSION).get("holds_rows"):
        raise InputError(f"{path} belongs to a run folder; save the model under another name")
    _write(file, replace(run, results=[replace(result, sample=None) for result in run.results]))


def save_run(folder: FilePath, run: Run) -> None:
    _write(Path(folder) / RUN_FILE, run)


def _write(file: Path, run: Run) -> None:
    content = {
        "holds_rows": any(result.sample is not None for result in run.results),
        **{entry.name: getattr(run, entry.name) for entry in fields(Run) if entry.name != "results"},
        "operators": {op.name: op.definition for result in run.results for op in result.operators},
        "results": [_written_result(result) for result in run.results],
    }
    write_json(file, KIND, VERSION, plain(content, str))


def plain(value: Any, non_finite: Callable[[float], Any] = lambda _: None) -> Any:
    """Strict JSON values. `non_finite` gives what stands for an infinity or a NaN."""
    if isinstance(value, Mapping):
        return {str(key): plain(item, non_finite) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return (
            value.tolist() if value.dtype.kind != "f" or np.isfinite(value).all() else plain(value.tolist(), non_finite)
        )
    if isinstance(value, list | tuple):
        return [plain(item, non_finite) for item in value]
    return non_finite(value) if isinstance(value, float) and not math.isfinite(value) else value


def _entries(record: Any) -> dict[str, Any] | None:
    return None if record is None else {entry.name: getattr(record, entry.name) for entry in fields(record)}


def _written_result(result: Result) -> dict[str, Any]:
    def written(formula: Formula) -> dict[str, Any]:
        parts = {"expr": _written_tree(formula.expr), "variation": _entries(formula.variation)}
        return {"text": result.text(formula), **(_entries(formula) or {}), **parts}

    formulas = {"front": list(map(written, result.front)), "rivals": list(map(written, result.rivals))}
    return {**(_entries(result) or {}), **formulas, "sample": _entries(result.sample)}


def _written_tree(expr: Expr) -> dict[str, Any]:
    if expr.op is ops.VARIABLE:
        return {"column": expr.column}
    if expr.op is ops.CONSTANT:
        return {"exact" if expr.exact else "fitted": expr.value} | ({"name": expr.name} if expr.name else {})
    region = {"number": expr.column} if expr.op is ops.REGION else {}
    return {"op": expr.op.name, **region, "args": list(map(_written_tree, expr.args))}


def _read_tree(node: Mapping[str, Any], known: Mapping[str, ops.Operator], depth: int = 0) -> Expr:
    if "column" in node:
        return variable(node["column"])
    if "op" not in node:
        value = float(node["exact" if "exact" in node else "fitted"])
        _require(math.isfinite(value))
        return Expr(ops.CONSTANT, (), value, "exact" in node, str(node.get("name", "")))
    op = known[node["op"]]
    _require(len(node["args"]) == op.arity and depth < _DEEPEST)
    return Expr(op, tuple(_read_tree(arg, known, depth + 1) for arg in node["args"]), int(node.get("number", 0)))


def _read_formula(stored: Mapping[str, Any], known: Mapping[str, ops.Operator], columns: int, groups: int) -> Formula:
    expr = _read_tree(stored["expr"], known)
    _require(all(0 <= column < columns for column in columns_of(expr)))
    count = len(free_constants(expr))
    if (variation := stored["variation"]) is not None:
        values = _array(variation["values"], groups, count)
        _require(groups > 0 and bool(np.isfinite(values).all()))
        covariances = _array(variation["covariances"], groups, count, count)
        variation = Variation(tuple(_each(str, variation["names"])), values, covariances)
    return Formula(
        expr,
        complexity=int(size) if (size := float(stored["complexity"])).is_integer() else size,
        covariance=_array(stored["covariance"], count, count),
        noise_knee=_optional(float, stored["noise_knee"]),
        constant_units=tuple(_each(str, stored["constant_units"])),
        origin=int(stored["origin"]),
        variation=variation,
        **{name: float(stored[name]) for name in ("loss", "description_length", "noise_level")},
    )


def _read_result(stored: Mapping[str, Any], known: Mapping[str, ops.Operator]) -> Result:
    names, groups = _each(str, stored["names"]), _each(str, stored["groups"])
    readers: dict[str, Any] = {
        **dict.fromkeys(["target", "stop_reason"], str),
        **dict.fromkeys(["pick", "rows", "held_out_rows"], lambda count: int(np.int64(count))),
        "seed": int,
        **dict.fromkeys(["explained", "work", "seconds"], float),
        **dict.fromkeys(["y_units", "group_column"], lambda text: _optional(str, text)),
        **dict.fromkeys(
            ["front", "rivals"], lambda rows: [_read_formula(row, known, len(names), len(groups)) for row in rows]
        ),
        "ranges": lambda ranges: list(map(tuple, _array(ranges, len(names), 2).tolist())),
        "has_pattern": bool,
        "outliers": lambda rows: _each(int, rows),
        "outlier_lines": lambda lines: None if lines is None else _each(int, lines),
        "held_out_error": lambda error: _optional(float, error),
        "concepts": lambda concepts: [
            {**concept, "sentence": str(concept["sentence"]), "verdict": str(concept["verdict"])}
            for concept in concepts
        ],
        "llm": dict,
        "remarks": lambda remarks: _each(str, remarks),
        "X_units": lambda units: None if units is None else _each(str, units),
        "sample": lambda sample: None if sample is None else _read_sample(sample, len(names), len(groups)),
    }
    result = Result(names, groups=groups, **{name: read(stored[name]) for name, read in readers.items()})
    result.misfit = _optional(float, stored.get("misfit"))
    sizes = [formula.complexity for formula in result.front]
    _require(bool(names) and 0 <= result.pick < len(sizes) and sizes == sorted(set(sizes)))
    return result


def _read_sample(stored: Mapping[str, Any], columns: int, groups: int) -> Sample:
    count = len(stored["rows"])
    sigma = None if stored["sigma"] is None else _array(stored["sigma"], count)
    places = None if stored["groups"] is None else np.array(stored["groups"], np.intp).reshape(count)
    _require(places is None or bool(((places >= 0) & (places < groups)).all()))
    rows = np.array(stored["rows"], np.intp).reshape(count)
    return Sample(rows, _array(stored["X"], count, columns), _array(stored["y"], count), sigma, places)


def _array(values: Any, *shape: int) -> np.ndarray:
    return np.array(values, float).reshape(shape)


def _each(kind: type, values: Any) -> list[Any]:
    _require(isinstance(values, list))
    return [kind(value) for value in values]


def _optional(kind: type, value: Any) -> Any:
    return None if value is None else kind(value)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("its parts do not agree")
