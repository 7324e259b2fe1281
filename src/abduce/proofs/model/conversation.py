"""Asking a language model about one theorem."""

import contextlib
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from abduce.errors import InputError
from abduce.proofs.retrieval import Retriever
from abduce.proofs.workbench import Workbench
from abduce.runs.atomic import FilePath

if TYPE_CHECKING:
    from abduce.llm import LanguageModel, Prompts

LANGUAGES = {"coq": "Coq", "lean": "Lean 4"}


@dataclass(frozen=True)
class ModelSettings:
    model: "LanguageModel"
    prompts: "Prompts"
    hints: Sequence[str]


@contextlib.contextmanager
def model_settings(
    hints: Sequence[str] = (),
    *,
    llm: str | None = None,
    llm_url: str | None = None,
    llm_max_calls: int | None = None,
    llm_max_tokens: int | None = None,
    prompts: FilePath | None = None,
) -> Iterator[ModelSettings | None]:
    if llm is None:
        if hints or llm_url:
            raise InputError(
                f"{'a hint' if hints else 'a server address'} is for a language model; name one with --llm"
            )
        yield None
        return
    from abduce.llm import Prompts, connect

    templates = Prompts(Path(__file__).with_name("prompts"), prompts)
    with connect(llm, llm_url, max_calls=llm_max_calls, max_tokens=llm_max_tokens) as model:
        yield ModelSettings(model, templates, hints)


def code_of(reply: str) -> str:
    """What is in the reply's last code fence, or else the whole reply."""
    fenced = re.findall(r"```[^\n`]*\n(.*?)(?:```|\Z)", reply, re.S)
    return next((block for block in reversed(fenced) if block.strip()), reply.strip("`"))


class Conversation:
    def __init__(self, bench: Workbench, settings: ModelSettings, barred: Collection[str]) -> None:
        self.bench, self._settings, self._barred = bench, settings, barred
        self._guidance = "\n".join(settings.hints) or None

    @property
    def spent(self) -> bool:
        return self._settings.model.spent

    @functools.cached_property
    def retriever(self) -> Retriever:
        return Retriever(self.bench.theory, self.bench.scope, self.bench.given, self._barred)

    def ask(self, template: str, goal: str, reply_tokens: int | None = None, **values: Any) -> str:
        """The reply, which is empty if the call failed. Every prompt is guided by an informal proof."""
        if self._guidance is None:
            self._guidance = ""
            self._guidance = self.ask("informal", goal, 200)[:2000]
        session = self.bench.session
        values |= {"goal": goal, "guidance": self._guidance, "language": LANGUAGES[session.document.language]}
        values |= {"definitions": self.retriever.definitions, "lemmas": self.retriever.lemmas(goal)}
        session.clock.allowance()
        future = self._settings.model.submit(self._settings.prompts.render(template, **values), reply_tokens)
        try:
            while not futures.wait([future], 0.02).done:
                if session.document.workspace.stop.is_set():
                    raise KeyboardInterrupt
                session.clock.allowance()
            return future.result() or ""
        finally:
            future.cancel()
