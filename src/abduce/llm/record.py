"""The calls of one run, from which it can be repeated offline."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from abduce.errors import InputError
from abduce.runs import read_json, write_json
from abduce.runs.atomic import FilePath

KIND = "language-model record"
VERSION = 1


@dataclass
class Call:
    """A prompt and its outcome. With neither reply nor error, the run stopped waiting for it."""

    prompt: str
    by_round: bool = False
    reply: str | None = None
    error: str | None = None
    tokens: int = 0
    # Where the outcome entered the search: the round, and which `collect` of that round.
    round: int | None = None
    turn: int = 0


@dataclass
class Record:
    model: str
    max_calls: int
    max_tokens: int
    calls: list[Call] = field(default_factory=list)

    @classmethod
    def from_dict(cls, content: Any, source: FilePath = "the record") -> "Record":
        try:
            calls = [Call(**call) for call in content["calls"]]
            record = cls(content["model"], content["max_calls"], content["max_tokens"], calls)
        except (KeyError, TypeError) as error:
            raise InputError(f"{source} is damaged: an entry is missing or unknown ({error})") from None
        parts: list[Any] = [record, *calls]
        for part in parts:
            for entry in fields(part):
                if entry.name != "calls" and not isinstance(getattr(part, entry.name), entry.type):  # type: ignore[arg-type]
                    raise InputError(f"{source} is damaged: {entry.name!r} has a value of the wrong type")
        return record

    def save(self, path: FilePath) -> None:
        write_json(path, KIND, VERSION, asdict(self))

    @classmethod
    def load(cls, path: FilePath) -> "Record":
        return cls.from_dict(read_json(path, KIND, VERSION), path)
