"""`abduce report`: write a run as one web page."""

from pathlib import Path
from typing import Annotated

from typer import Option

from abduce.cli import options


def report(
    run: options.Run,
    output: Annotated[
        Path | None, Option("--output", metavar="FILE", help="Where to write it, by default RUN/report.html.")
    ] = None,
) -> None:
    """Write a run as one page that works offline."""
    from abduce.equations.report import REPORT_FILE, page
    from abduce.equations.storage import load_run
    from abduce.runs import write_page

    stored = load_run(run)
    path = output or (run / REPORT_FILE if run.is_dir() else run.with_suffix(".html"))
    write_page(path, page(stored))
    print(f"Wrote {path}" + ", which holds a sample of the rows" * (stored.results[0].sample is not None) + ".")
