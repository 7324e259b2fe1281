"""Drivers for the proof assistants, and the gate that decides what is proved."""

import contextlib
import pkgutil
import tempfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from pathlib import Path

from abduce.errors import InputError
from abduce.proofs.assistants.document import Document
from abduce.proofs.assistants.process import Workspace
from abduce.proofs.state import Rejected

MEGABYTES = 4096
# Only the assistant in use is imported.
_DOCUMENTS = {".v": "coq.document:CoqDocument", ".lean": "lean.document:LeanDocument"}


@contextlib.contextmanager
def open_document(path: Path, megabytes: int = MEGABYTES, source: bytes | None = None) -> Iterator[Document]:
    """Have the file's assistant read it. With `source`, the file need not exist."""
    if (suffix := path.suffix.lower()) not in _DOCUMENTS:
        raise InputError(f"{path} is neither a Coq file (.v) nor a Lean file (.lean)")
    if source is None and not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    if (source := path.read_bytes() if source is None else source).startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError(f"{path} is in UTF-16, which no assistant reads; save it as UTF-8")
    kind = pkgutil.resolve_name(f"{__name__}.{_DOCUMENTS[suffix]}")
    with tempfile.TemporaryDirectory(prefix="abduce-") as folder:
        workspace = Workspace(Path(folder).resolve(), megabytes)
        try:
            document = kind(path, source, workspace)
        except Rejected as error:
            raise InputError(f"{path} does not compile: {' '.join(str(error).split())[:500]}") from None
        with contextlib.closing(document):
            yield document
