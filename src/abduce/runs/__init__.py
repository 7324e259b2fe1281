"""What every workbench stores: atomic files, versioned JSON and offline HTML pages."""

from abduce.runs.atomic import write_atomic
from abduce.runs.page import check_page_destination, render_page, write_page
from abduce.runs.stored import check_destination, read_json, update_json, write_json

__all__ = [
    "check_destination",
    "check_page_destination",
    "read_json",
    "render_page",
    "update_json",
    "write_atomic",
    "write_json",
    "write_page",
]
