"""The scikit-learn face of ESCHER."""

import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from abduce.errors import InputError, warn_without_model
from abduce.llm import open_model
from abduce.runs.atomic import FilePath
from abduce.vision import models
from abduce.vision.critic import Critic
from abduce.vision.learning import ROUNDS, Settings, learn
from abduce.vision.library import Library
from abduce.vision.photos import Photo
from abduce.vision.proposers import Descriptors, read_descriptors
from abduce.vision.scoring import Explanation, Scorer


class ConceptClassifier(ClassifierMixin, BaseEstimator):
    """Learns the visual descriptors that tell classes apart, and explains each prediction by them.

    `X` is a list of paths, Pillow images or arrays of 8-bit pixels. Give `y` to `fit`, or else `classes` here to learn
    with no labels. The other parameters are those of `abduce vision learn`; `descriptors` may also be a list or dict.

    After `fit`: `classes_`, `concepts_` (each class's descriptors, most telling first), `summary_` (held-out accuracy)
    and `library_`.
    """

    def __init__(
        self,
        classes: Sequence[str] | None = None,
        *,
        descriptors: Descriptors | FilePath | None = None,
        rounds: int = ROUNDS,
        subject: str | None = None,
        critic: str = models.CRITIC,
        llm: str | None = None,
        llm_url: str | None = None,
        llm_max_calls: int | None = None,
        verbosity: int = 0,
    ) -> None:
        self.classes = classes
        self.descriptors = descriptors
        self.rounds = rounds
        self.subject = subject
        self.critic = critic
        self.llm = llm
        self.llm_url = llm_url
        self.llm_max_calls = llm_max_calls
        self.verbosity = verbosity

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """An unreadable photo is skipped with a warning."""
        photos = _as_photos(X)
        classes, truth = self._classes_and_truth(y, len(photos))
        labels = [str(label) for label in classes]
        given = self.descriptors
        descriptors = read_descriptors(Path(given)) if isinstance(given, str | os.PathLike) else given
        settings = Settings(self.rounds, descriptors or (), self.subject)
        settings.check(labels)
        if self.llm is None and self.llm_max_calls is not None:
            warn_without_model(["llm_max_calls"])
        critic = Critic(os.fspath(self.critic), show_progress=self.verbosity > 0)
        with open_model(self.llm, self.llm_url, max_calls=self.llm_max_calls) or nullcontext() as model:
            embedded = critic.embed_photos(photos)
            for problem in embedded.problems:
                warnings.warn(f"skipped: {problem}", stacklevel=2)
            truth = None if truth is None else truth[embedded.places]
            library = learn(embedded.vectors, labels, truth, critic, settings, model).library
            if model and model.usage.failures:
                warnings.warn(model.summary(), stacklevel=2)
        return self._adopt(library, classes, critic)

    def _classes_and_truth(self, y: Any, count: int) -> tuple[np.ndarray, np.ndarray | None]:
        if (y is None) == (self.classes is None):
            raise InputError("give either labels y, or classes=[...] to learn without labels")
        if y is None:
            if isinstance(self.classes, str):
                raise InputError(f"classes must be a list of names, not the text {self.classes!r}")
            return np.sort(np.asarray(self.classes)), None
        if np.shape(y) != (count,):
            raise InputError(f"there are {count} photos, but y has the shape {np.shape(y)}")
        if any(label is None or label != label for label in y):
            raise InputError("y has missing labels")
        return np.unique(np.asarray(y), return_inverse=True)

    def _adopt(self, library: Library, classes: np.ndarray, critic: Critic) -> Self:
        self.library_, self.classes_, self.summary_ = library, classes, library.summary
        self.concepts_ = {c.label: [descriptor.text for descriptor in c.descriptors] for c in library.classes}
        self._scorer = Scorer(library, critic)
        return self

    def predict_proba(self, X: Iterable[Any]) -> np.ndarray:
        photos = self._embed(X)
        return self._scorer.chances(photos)

    def predict(self, X: Iterable[Any]) -> np.ndarray:
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]

    def explain(self, X: Iterable[Any]) -> list[Explanation]:
        """For each photo, the terms that decided between its label and the runner-up."""
        return [self._scorer.explain(photo) for photo in self._embed(X)]

    def _embed(self, X: Iterable[Any]) -> np.ndarray:
        check_is_fitted(self)
        embedded = self._scorer.critic.embed_photos(_as_photos(X))
        if embedded.problems:
            raise InputError(embedded.problems[0])
        return embedded.vectors

    def save(self, path: FilePath) -> None:
        """Write the library that `abduce vision classify` reads."""
        check_is_fitted(self)
        self.library_.save(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """A fitted classifier. Its `classes_` are text, whatever they were when it was saved."""
        library = Library.load(path)
        return cls(critic=library.critic)._adopt(library, np.array(library.labels), Critic(library.critic))


def _as_photos(X: Iterable[Any]) -> list[Photo]:
    if isinstance(X, str | os.PathLike | Image.Image) or hasattr(X, "columns"):
        raise InputError("X must be a list of photos, even if there is only one")
    if not (photos := [_as_photo(item) for item in X]):
        raise InputError("X holds no photos")
    return photos


def _as_photo(item: Any) -> Photo:
    if isinstance(item, str | os.PathLike | Image.Image):
        return item
    # A row of 3 or 4 columns means that one colour image was given in place of a list.
    is_pixels = isinstance(item, np.ndarray) and item.dtype == np.uint8 and item.ndim > 1
    if is_pixels and item.shape[1] > 4 and item.shape[2:] in ((), (3,), (4,)):
        return Image.fromarray(item)
    raise InputError("each photo must be a path, a Pillow image, or a height by width (by 3) array of uint8")
