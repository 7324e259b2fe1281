"""From the user's settings to a working model."""

from typing import Any

from abduce.errors import InputError
from abduce.llm.model import LanguageModel
from abduce.llm.record import KIND, VERSION, Record
from abduce.llm.replay import Replay
from abduce.runs import check_destination
from abduce.runs.atomic import FilePath


def connect(name: str, url: str | None = None, *, temperature: float | None = None, **limits: Any) -> LanguageModel:
    """Open the model `name` on the server at `url`, or "hf/OWNER/NAME" in this process. Close it after use.

    A wrong key, name or address raises InputError here. `limits` are `max_calls`, `max_tokens`, `reply_tokens`,
    `concurrency` and `timeout`, as in `LanguageModel`.
    """
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a language model is given by its name, not {name!r}")
    if name.startswith("hf/"):
        if url:
            raise InputError(f"{name} runs in this process and takes no server address; drop 'hf/' or the address")
        from abduce.llm.local import LocalBackend

        return LanguageModel(name, LocalBackend(name.removeprefix("hf/"), temperature), **{**limits, "concurrency": 1})
    from abduce.llm.server import ServerBackend

    return LanguageModel(name, ServerBackend(name, url, temperature), **limits)


def open_model(
    name: str | None,
    url: str | None = None,
    *,
    record: FilePath | None = None,
    replay: FilePath | None = None,
    **settings: Any,
) -> LanguageModel | None:
    """The model that a command's flags ask for, or None. Closing it saves the file `record`.

    With `replay`, no server is contacted, whatever `name` is. `settings` go to `connect`.
    """
    if name is None and replay is None:
        if url or record:
            what = "a server address" if url else "a file for the record"
            raise InputError(f"{what} was given, but no language model; name one with --llm (llm= in Python)")
        return None
    if record is not None:
        check_destination(record, KIND, VERSION)
    model = Replay(Record.load(replay)) if replay is not None else connect(name or "", url, **settings)
    model.record_path = record
    return model
