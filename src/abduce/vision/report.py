"""HTML pages: what was learned, and how a question was answered."""

import base64
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from abduce.runs import render_page
from abduce.vision.learning import Outcome
from abduce.vision.photos import Photo, as_jpeg, open_photo
from abduce.vision.programs.asking import Answer
from abduce.vision.programs.interpreter import Traced
from abduce.vision.programs.modules import Scene
from abduce.vision.programs.values import Box, Each, Region
from abduce.vision.scoring import Scorer

_TEMPLATES = Path(__file__).with_name("templates")
_PHOTOS_PER_DESCRIPTOR = 3
_ILLUSTRATED_DESCRIPTORS = 6
_MOST_THUMBNAILS = 400
_LARGEST_MATRIX = 30
_MOST_CROPS = 12


def _data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def learning_report(outcome: Outcome, scorer: Scorer, photos: Sequence[Photo], vectors: np.ndarray) -> str:
    library = outcome.library
    scores = dict(zip(scorer.texts, scorer.descriptor_scores(vectors).T, strict=True))
    thumbnail = cache(lambda place: _data_url(scorer.critic.thumbnail(photos[place])))
    illustrated = min(
        _ILLUSTRATED_DESCRIPTORS, max(1, _MOST_THUMBNAILS // len(library.classes) // _PHOTOS_PER_DESCRIPTOR)
    )

    def showing_most(text: str, owner: int) -> list[tuple[str, str]]:
        members = np.flatnonzero(outcome.photo_classes == owner)
        best = members[np.argsort(-scores[text][members])[:_PHOTOS_PER_DESCRIPTOR]]
        return [(thumbnail(place), Path(str(photos[place])).name) for place in best]

    classes = [
        {
            "learned": learned,
            "illustrated": [(d, showing_most(d.text, owner)) for d in learned.descriptors[:illustrated]],
            "others": learned.descriptors[illustrated:],
        }
        for owner, learned in enumerate(library.classes)
    ]
    suggestions = outcome.history.suggestions
    return render_page(
        _TEMPLATES / "learning.html",
        library=library,
        labelled=outcome.labelled,
        classes=classes,
        matrices=_matrices(outcome),
        pairs=_confused_pairs(outcome),
        suggestions=suggestions[:1000],
        verdicts=Counter(trial.verdict for trial in suggestions).most_common(),
    )


def _matrices(outcome: Outcome) -> list[tuple[str, list[list[int]]]]:
    if len(outcome.before) > _LARGEST_MATRIX or not outcome.after.any():
        return []
    return [("Before: class names alone", outcome.before.tolist()), ("After: with descriptors", outcome.after.tolist())]


def _confused_pairs(outcome: Outcome) -> list[tuple[str, str, int, int]]:
    before, after = (np.triu(counts + counts.T, 1) for counts in (outcome.before, outcome.after))
    worst = np.argsort(-np.maximum(before, after), axis=None, kind="stable")[:12]
    names = [learned.name for learned in outcome.library.classes]
    pairs = [divmod(int(place), len(names)) for place in worst]
    return [(names[a], names[b], before[a, b], after[a, b]) for a, b in pairs if before[a, b] or after[a, b]]


def answer_report(answer: Answer) -> str:
    steps = [{"traced": traced, "pictures": _pictures(traced, answer.scene)} for traced in answer.trace]
    photo = _data_url(as_jpeg(answer.scene.image, 480))
    return render_page(_TEMPLATES / "answer.html", answer=answer, photo=photo, steps=steps)


def _pictures(traced: Traced, scene: Scene) -> list[tuple[str, str]]:
    """Each picture's address and caption."""
    value: Any = traced.value
    looked_at = traced.inputs.get("image")
    if not isinstance(value, Each) or looked_at is None:
        return []
    if value.kind is Box:
        scores = ", ".join(f"{number}: {box.score:.2f}" for number, box in enumerate(value.items, 1))
        return [(_data_url(_with_boxes(scene.image, value.items)), f"Detector's scores {scores}")] if scores else []
    regions = value.items if value.kind is Region else looked_at.items
    captions = [""] * len(regions) if value.kind is Region else [f": {text}" for text in traced.entries]
    return [
        (_data_url(as_jpeg(scene.pixels(region), 180)), f"{number}{caption}")
        for number, (region, caption) in enumerate(zip(regions[:_MOST_CROPS], captions, strict=False), 1)
    ]


def _with_boxes(image: Image.Image, boxes: Sequence[Box]) -> bytes:
    shown = open_photo(image, 400)
    scale, pen = shown.width / image.width, ImageDraw.Draw(shown)
    for number, box in enumerate(boxes, 1):
        corners = [scale * edge for edge in (box.left, box.top, box.right, box.bottom)]
        pen.rectangle(corners, outline="magenta", width=2)
        pen.text(
            (corners[0] + 4, corners[1] + 2), str(number), "white", font_size=14, stroke_width=2, stroke_fill="black"
        )
    return as_jpeg(shown, 400)
