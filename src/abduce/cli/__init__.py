"""The `abduce` command. Each subcommand imports its workbench only when it runs."""

import atexit
import gc
import io
import sys
import warnings

import typer

from abduce.cli import conjecture, formalize, prove, vision
from abduce.cli.compare import compare
from abduce.cli.export import export
from abduce.cli.fit import fit
from abduce.cli.predict import predict
from abduce.cli.report import report
from abduce.cli.suggest import suggest
from abduce.errors import InputError

app = typer.Typer(
    help="Discover things, and show why they hold.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    fit,
    predict,
    report,
    export,
    suggest,
    compare,
    prove.prove,
    conjecture.conjecture,
    formalize.formalize,
):
    app.command()(command)
app.add_typer(vision.app, name="vision")


def main() -> None:
    # Importing and exiting would each spend a tenth of a short run on looking for garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"abduce: warning: {message}", file=sys.stderr)
            app()
    except (InputError, OSError) as error:
        print(f"abduce: {error}", file=sys.stderr)
        sys.exit(1)
