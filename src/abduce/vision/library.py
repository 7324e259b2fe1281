"""What was learned, as a versioned JSON file that a person can read and edit."""

import base64
import math
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from abduce.errors import InputError
from abduce.runs import read_json, write_json
from abduce.runs.atomic import FilePath
from abduce.vision.concepts import ConceptSpace

KIND, VERSION = "vision-library", 1


@dataclass(frozen=True)
class Descriptor:
    text: str
    weight: float
    source: str = "expert"
    round: int = 0
    against: str | None = None


@dataclass(frozen=True)
class LearnedClass:
    label: str
    name: str
    bias: float
    descriptors: list[Descriptor]


@dataclass(frozen=True)
class Library:
    critic: str
    space: ConceptSpace
    name_weight: float
    classes: list[LearnedClass]
    # Each class's average photo, by label. Explanations measure from halfway between two of them.
    class_averages: dict[str, np.ndarray]
    # Whether the confidence was fitted on held-out labels.
    calibrated: bool
    # How learning went. Nothing depends on it.
    summary: dict[str, Any] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        return [learned.label for learned in self.classes]

    def find(self, label: str) -> LearnedClass:
        for learned in self.classes:
            if learned.label == label:
                return learned
        raise InputError(f"the library has no class {label!r}; it has {', '.join(self.labels)}")

    def save(self, path: FilePath) -> None:
        content = {
            "critic": self.critic,
            "subject": self.space.subject,
            "calibrated": self.calibrated,
            "summary": self.summary,
            "name_weight": self.name_weight,
            "classes": [asdict(learned) for learned in self.classes],
            "spread": self.space.spread,
            "average_photo": _encode(self.space.average_photo),
            "average_sentence": _encode(self.space.average_sentence),
            "class_averages": {label: _encode(average) for label, average in self.class_averages.items()},
        }
        write_json(path, KIND, VERSION, content)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        content = read_json(path, KIND, VERSION)
        try:
            photo, sentence = (_decode(_entry(content, key, str)) for key in ("average_photo", "average_sentence"))
            space = ConceptSpace(_entry(content, "subject", str), photo, sentence, _number(content, "spread"))
            classes = [_read_class(entry) for entry in _entry(content, "classes", list)]
            if len({learned.label for learned in classes}) < max(2, len(classes)):
                raise ValueError("it needs two or more classes, with different labels")
            stored = _entry(content, "class_averages", dict)
            averages = {label: _decode(_entry(stored, label, str)) for label in stored}
            vectors = [photo, sentence, *averages.values()]
            if space.spread <= 0 or len({len(vector) for vector in vectors}) > 1 or not np.isfinite(vectors).all():
                raise ValueError("its spread or averages were changed")
            critic, name_weight = _entry(content, "critic", str), _number(content, "name_weight")
            calibrated, summary = content.get("calibrated") is True, content.get("summary", {})
            return cls(critic, space, name_weight, classes, averages, calibrated, summary)
        except (ValueError, OverflowError) as error:
            raise InputError(f"the library {path} is not valid: {error}") from None


def _read_class(entry: Any) -> LearnedClass:
    descriptors = [
        Descriptor(
            _entry(item, "text", str),
            _number(item, "weight"),
            **{key: item[key] for key in ("source", "round", "against") if key in item},
        )
        for item in _entry(entry, "descriptors", list)
    ]
    return LearnedClass(_entry(entry, "label", str), _entry(entry, "name", str), _number(entry, "bias"), descriptors)


def _entry(holder: Any, key: str, kind: Any) -> Any:
    value = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(value, kind) or isinstance(value, bool):
        wanted = {str: "text", list: "a list", dict: "an object"}.get(kind, "a number")
        raise ValueError(f'"{key}" must be {wanted} in {str(holder)[:80]}')
    return value


def _number(holder: Any, key: str) -> float:
    if not math.isfinite(value := float(_entry(holder, key, int | float))):
        raise ValueError(f'"{key}" must be finite, not {value}')
    return value


def _encode(vector: np.ndarray) -> str:
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()


def _decode(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text, validate=True), "<f4").astype(float)
