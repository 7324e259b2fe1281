"""Write a file so that a reader sees all of the old content or all of the new."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from abduce.errors import InputError

FilePath = str | os.PathLike[str]


def check_writable(path: FilePath) -> None:
    """Refuse now what `write_atomic` would refuse after the work is done."""
    target = Path(path).absolute()
    nearest = next(place for place in (target, *target.parents) if place.exists())
    needed = [nearest, *[target.resolve().parent] * target.is_file()]
    if nearest.is_dir() == (nearest == target) or not all(os.access(place, os.W_OK) for place in needed):
        raise InputError(f"cannot write to {path}")


def write_atomic(path: FilePath, content: str | bytes) -> None:
    """Replace `path` with `content` (text as UTF-8, line ends untouched), creating its folder if need be.

    A crash or a full disk leaves the old file whole. Its permissions are kept, and a symbolic link is written through.
    """
    data = content.encode() if isinstance(content, str) else content
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or pipe, such as /dev/stdout, must not be replaced. A folder raises here.
        Path(path).write_bytes(data)
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()
