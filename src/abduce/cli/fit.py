"""`abduce fit`: find the formula behind a table."""

import json
import re
import shlex
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from abduce.cli import options
from abduce.errors import InputError

if TYPE_CHECKING:
    from abduce.equations.result import Result
    from abduce.equations.storage import Run


def _flag(name: str, metavar: str, text: str, **rules: Any) -> Any:
    return Option(name, metavar=metavar, help=text, **rules)


def fit(
    context: Context,
    file: options.Table,
    target: Annotated[
        list[str] | None, _flag("--target", "COLUMN", "The column to explain, by default the last. May be repeated.")
    ] = None,
    features: options.Features = None,
    ignore: options.Ignore = None,
    sigma: options.Sigma = None,
    weights: options.Weights = None,
    group: options.Group = None,
    units: options.Units = None,
    derivative: options.Derivative = None,
    time: Annotated[float | None, _flag("--time", "S", "Stop after this many seconds at the latest.")] = None,
    iterations: Annotated[
        float | None, _flag("--iterations", "N", "A budget of work, which repeats exactly. 180 unless --time is given.")
    ] = None,
    stop_when: Annotated[
        str | None, _flag("--stop-when", "CONDITION", "Such as 'loss < 1e-6 and complexity < 10'.")
    ] = None,
    jobs: options.Jobs = None,
    cluster: Annotated[str | None, _flag("--cluster", "ADDRESS", "Run the islands on this Dask scheduler.")] = None,
    seed: Annotated[int | None, _flag("--seed", "N", "The random seed, by default 0.", min=0)] = None,
    operators: Annotated[
        list[str] | None, _flag("--operators", "+,*,exp", "Use only these operators, and those that --define adds.")
    ] = None,
    define: Annotated[
        list[str] | None, _flag("--define", "DEFINITION", "Add an operator, such as 'sat(t) = t/(1+t)'.")
    ] = None,
    maxsize: Annotated[int | None, _flag("--maxsize", "N", "The greatest complexity, by default 40.")] = None,
    template: Annotated[str | None, _flag("--template", "FORM", "A form such as 'A*exp(-k*t) + f(x)'.")] = None,
    guess: Annotated[list[str] | None, _flag("--guess", "FORMULA", "A formula to start from.")] = None,
    loss: Annotated[str | None, _flag("--loss", "DEFINITION", "Such as 'loss(p, t) = abs(p - t)'.")] = None,
    hint: Annotated[list[str] | None, _flag("--hint", "TEXT", "What you expect of the law. It is tested.")] = None,
    library: Annotated[Path | None, _flag("--library", "FILE", "A concept library to draw on and add to.")] = None,
    no_concepts: Annotated[bool, Option("--no-concepts", help="Search without concepts.")] = False,
    describe: Annotated[
        list[str] | None,
        _flag("--describe", "NAME=TEXT", "Tell the language model what a column means.", callback=options.needs_model),
    ] = None,
    llm: options.Llm = None,
    llm_url: options.LlmUrl = None,
    llm_max_calls: options.LlmMaxCalls = None,
    llm_max_tokens: options.LlmMaxTokens = None,
    prompts: options.Prompts = None,
    record: options.Record = None,
    replay: options.Replay = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    out: Annotated[
        Path | None, _flag("--out", "RUN", "Keep the run, with checkpoints and a sample of the rows, in this folder.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out, with its settings.")] = False,
    as_json: options.Json = False,
) -> None:
    """Find the formula behind a table."""
    from abduce.cli.dataset import read_datasets, resumed_flags
    from abduce.equations.storage import Run, load_run

    if resume and out is None:
        raise InputError("--resume continues the run that --out names; give that too")
    flags: dict[str, Any] = {
        **{"file": file, "encoding": encoding, "decimal": decimal, "sheet": sheet},
        **{"targets": target, "features": features, "ignore": ignore, "derivatives": derivative},
        **{"sigma": sigma, "weights": weights, "group": group, "units": units, "descriptions": describe},
    }
    if out and resume:
        flags = resumed_flags(flags, load_run(out))
    datasets, notes = read_datasets(**flags)
    from abduce.equations import folder
    from abduce.equations.progress import Progress
    from abduce.equations.settings import Settings
    from abduce.equations.stored_settings import restored_settings, stored_settings
    from abduce.equations.targets import fit_targets

    given: dict[str, Any] = {
        **_operators(operators, define),
        **{"maxsize": maxsize, "template": template, "guesses": guess, "elementwise_loss": loss},
        **{"niterations": iterations, "timeout_in_seconds": time, "early_stop_condition": stop_when},
        **{"n_jobs": jobs, "cluster": cluster, "random_state": seed},
        **{"hints": hint, "library": library, "use_concepts": False if no_concepts else None},
        **{"llm": llm, "llm_url": llm_url, "llm_max_calls": llm_max_calls, "llm_max_tokens": llm_max_tokens},
        **{"llm_prompts": prompts, "llm_record": record, "llm_replay": replay},
    }
    with ExitStack() as stack:
        earlier = load_run(out) if out and resume else Run([])
        if out:
            stack.enter_context(folder.claimed(out, continues=resume))
        folder.check_targets(earlier.results, [data.target for data in datasets])
        inherited: dict[str, Any] = {"random_state": 0, **restored_settings(earlier.settings)}
        if time is not None or iterations is not None:
            inherited |= {"niterations": None, "timeout_in_seconds": None}
        settings = Settings(**inherited | {name: value for name, value in given.items() if value is not None})

        command = _command(context)
        if earlier.command:
            first = earlier.command + " --out again" * (not earlier.command.endswith(" --resume"))
            command = f"{first} && {command} --out again --resume"

        def run_of(results: list["Result"]) -> Run:
            selected = [result.selecting(settings.model_selection) for result in results]
            used = {name: value for name, value in flags.items() if value}
            return Run(
                selected, stored_settings(settings), command, notes, flags["derivatives"] or [], table_flags=used
            )

        save = None if out is None else lambda results: folder.checkpoint(out, run_of(results))
        with closing(Progress(notes)) as progress:
            run = run_of(fit_targets(datasets, settings, progress, earlier.results, save))
        try:
            if out:
                folder.finish(out, run)
                print(f"Saved the run, with a sample of its rows, in {out}.", file=sys.stderr)
        finally:
            _show(run, as_json)


def _operators(names: list[str] | None, definitions: list[str] | None) -> dict[str, list[Any]]:
    from abduce.equations.expression.grammar import operator_of
    from abduce.equations.expression.operators import OPERATORS

    if not names and not definitions:
        return {}
    listed = [name for item in names or () for name in ([item] if "=" in item else re.findall(r"[^\s,]+", item))]
    chosen = [*(map(operator_of, listed) if names else (op for op in OPERATORS if op.default))]
    chosen += map(operator_of, definitions or ())
    return {f"{kind}_operators": [op for op in chosen if op.arity == n] for n, kind in ((1, "unary"), (2, "binary"))}


def _command(context: Context) -> str:
    """The command line that repeats the run, without the folder that it has already filled."""
    words = ["abduce", "fit", context.params["file"]]
    for flag in context.command.params:
        value = context.params[str(flag.name)]
        if flag.name in ("file", "out", "resume", "as_json") or value is None or value is False:
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            text = str(item).removesuffix(".0") if type(item) is float else str(item)
            words += [flag.opts[0]] if item is True else [flag.opts[0], text]
    return shlex.join(words)


def _show(run: "Run", as_json: bool) -> None:
    from abduce.equations.summary import as_json_value, summary

    if as_json:
        values = [as_json_value(result) for result in run.results]
        print(json.dumps(values if len(values) > 1 else values[0], indent=1))
    else:
        print("\n\n".join(map(summary, run.results)))
