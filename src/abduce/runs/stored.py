"""Readable JSON files that record their kind and format version."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from abduce.errors import InputError
from abduce.runs.atomic import FilePath, check_writable, write_atomic

LOCK_SECONDS = 60


def read_json(path: FilePath, kind: str, version: int) -> dict[str, Any]:
    """The content of a file of this `kind`, whose "version" entry is at most `version`."""
    try:
        content = json.loads(Path(path).read_bytes())
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder; expected a file of kind {kind!r}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a file of kind {kind!r}: {error}") from None
    found = content.get("kind") if isinstance(content, dict) else None
    if not isinstance(found, str):
        raise InputError(f"{path} was not written by abduce; expected a file of kind {kind!r}")
    if found != kind:
        raise InputError(f"{path} is a file of kind {found[:60]!r}; expected {kind!r}")
    written = content.get("version")
    if type(written) is not int or written < 1:
        raise InputError(f"{path} is damaged: it has no valid format version")
    if written > version:
        raise InputError(f"{path} has format version {written} and this release reads up to {version}; upgrade abduce")
    return content


def check_destination(path: FilePath, kind: str, version: int) -> None:
    """Refuse now what `write_json` would refuse after the work is done."""
    _read_existing(path, kind, version)
    check_writable(path)


def write_json(path: FilePath, kind: str, version: int, content: Mapping[str, Any]) -> None:
    """Store `content` atomically. An existing file is replaced only if `read_json` accepts it, or it is empty."""
    _read_existing(path, kind, version)
    _write(path, kind, version, content)


def update_json(
    path: FilePath, kind: str, version: int, change: Callable[[dict[str, Any]], Mapping[str, Any]]
) -> dict[str, Any]:
    """Store and return `change(content)`, under a lock so that two runs lose nothing. A missing file gives `{}`."""
    from filelock import FileLock, Timeout

    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(target.with_name(f".{target.name}.lock"), timeout=LOCK_SECONDS):
            content = dict(change(_read_existing(path, kind, version)))
            _write(path, kind, version, content)
    except Timeout:
        raise InputError(f"another process has kept {path} locked for {LOCK_SECONDS} s") from None
    return content


def _read_existing(path: FilePath, kind: str, version: int) -> dict[str, Any]:
    if not os.path.exists(path) or (not os.path.isdir(path) and os.path.getsize(path) == 0):
        return {}
    return read_json(path, kind, version)


def _write(path: FilePath, kind: str, version: int, content: Mapping[str, Any]) -> None:
    header = {"kind": kind, "version": version}
    text = json.dumps({**header, **content, **header}, indent=1, ensure_ascii=False, default=_plain)
    # A lone surrogate, as in a file name that is not UTF-8, becomes its JSON escape.
    write_atomic(path, (text + "\n").encode(errors="backslashreplace"))


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")
