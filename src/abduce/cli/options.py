"""Flags that several commands share. Each defaults to None, or False: `llm: options.Llm = None`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, CallbackParam, Context, Option

from abduce.errors import warn_without_model


def needs_model(context: Context, flag: CallbackParam, value: Any) -> Any:
    """--llm and --replay are eager, so they are known by now."""
    if value and not (context.params.get("llm") or context.params.get("replay")):
        warn_without_model(flag.opts[:1], "--llm")
    return value


Llm = Annotated[
    str | None,
    Option(
        "--llm",
        metavar="MODEL",
        is_eager=True,
        help="A language model: its name on the server, or hf/OWNER/NAME to run it here.",
    ),
]
LlmUrl = Annotated[
    str | None,
    Option("--llm-url", metavar="URL", help="An OpenAI-compatible server, such as http://localhost:11434/v1."),
]
LlmMaxCalls = Annotated[
    int | None,
    Option("--llm-max-calls", min=1, metavar="N", callback=needs_model, help="Call the model at most this many times."),
]
LlmMaxTokens = Annotated[
    int | None,
    Option(
        "--llm-max-tokens",
        min=1,
        metavar="N",
        callback=needs_model,
        help="Stop calling the model after this many tokens.",
    ),
]
Prompts = Annotated[
    Path | None,
    Option(
        "--prompts", metavar="FOLDER", callback=needs_model, help="Prompt templates that replace the built-in ones."
    ),
]
Record = Annotated[Path | None, Option("--record", metavar="FILE", help="Save the model's prompts and replies.")]
Replay = Annotated[
    Path | None,
    Option("--replay", metavar="FILE", is_eager=True, help="Repeat a run offline, with the replies in this record."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON value; progress goes to standard error.")]
Jobs = Annotated[int | None, Option("--jobs", min=1, metavar="N", help="Cores to use. All of them by default.")]

Encoding = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="The table's text encoding, if it is not UTF-8.")
]
Decimal = Annotated[
    str | None, Option("--decimal", metavar="MARK", help="'.' or ',': the decimal mark, where 1,234 is ambiguous.")
]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The workbook's sheet. The first by default.")]

Table = Annotated[
    str, Argument(metavar="FILE", help="A CSV, TSV, whitespace, Excel or Parquet table; - is standard input.")
]
Features = Annotated[list[str] | None, Option("--features", metavar="A,B", help="Use only these columns.")]
Ignore = Annotated[list[str] | None, Option("--ignore", metavar="A,B", help="Use all columns but these.")]
Sigma = Annotated[list[str] | None, Option("--sigma", metavar="COLUMN", help="The target's error bars.")]
Weights = Annotated[str | None, Option("--weights", metavar="COLUMN", help="The weight of each row.")]
Group = Annotated[
    str | None, Option("--group", metavar="COLUMN", help="Each row's experiment; constants may differ between them.")
]
Units = Annotated[
    list[str] | None,
    Option("--units", metavar="NAME=UNIT,...", help="Each column's unit, such as L=m,g=m/s^2,T=s. Formulas obey them."),
]
Derivative = Annotated[
    list[str] | None, Option("--derivative", metavar="X:T[:N]", help="Add the smoothed derivative dX/dT as a column.")
]

Run = Annotated[Path, Argument(metavar="RUN", help="A run folder or a saved model.")]
Index = Annotated[int | None, Option("--index", "--row", metavar="N", help="A row of the front, in place of the pick.")]
GroupLabel = Annotated[str | None, Option("--group", metavar="LABEL", help="The group, if constants differ by group.")]
