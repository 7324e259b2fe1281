"""One self-contained HTML page that works offline."""

from pathlib import Path
from typing import Any

from abduce.errors import InputError
from abduce.runs.atomic import FilePath, check_writable, write_atomic


def render_page(template: Path, /, **values: Any) -> str:
    """Render a Jinja2 template, with every value escaped unless it is marked `|safe`.

    The template starts with `{% extends "base.html" %}` and fills the blocks `title` and `content`, and may fill
    `subtitle`, `style`, `script` and `footer`. The page may load nothing but `data:` images and fonts.
    """
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template.name).render(values)


def check_page_destination(path: FilePath) -> None:
    """A page replaces an earlier report, but no other kind of file."""
    file = Path(path)
    content = file.read_bytes() if file.is_file() else b""
    if file.is_dir() or (content and b"<footer>Made with abduce" not in content):
        raise InputError(f"{path} exists and is not a report; give the report another name")
    check_writable(path)


def write_page(path: FilePath, page: str) -> None:
    check_page_destination(path)
    # The name of a file or column need not be valid Unicode.
    write_atomic(path, page.encode(errors="xmlcharrefreplace"))
