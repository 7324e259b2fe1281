"""LaSR's three phases: a model proposes formulas, abstracts concepts from them, and evolves the concepts.

No call is waited for. Only what `LanguageModel.collect` returns steers the search, so a record repeats the run.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from abduce.equations.concepts.briefing import Briefing
from abduce.equations.concepts.concept import Concept, Source, Verdict
from abduce.equations.concepts.hints import Vocabulary, hinted
from abduce.equations.concepts.replies import read_concepts, read_formulas
from abduce.equations.expression.tree import Expr, size
from abduce.equations.result import Result
from abduce.equations.search.engine import Search
from abduce.equations.search.judge import Fit
from abduce.equations.search.stopping import SECOND, StopReason
from abduce.llm import LanguageModel

PROBABILITY = 0.03
"""That an island's round asks the model for formulas."""
_OPENING_CALLS = 2
_ROUNDS_TO_USE_A_REPLY = 4
_SAMPLED_CONCEPTS = 3
_FIRST_ABSTRACTION, _ABSTRACTION_GROWTH = 0.5 * SECOND, 2.0
_LONGEST_SHOWN = 20
"""Nodes. Longer formulas on an unfinished front are patchwork, which a model imitates."""
_REPLY_TOKENS = 320
_HINT_SECONDS = 10.0


class Harvest(NamedTuple):
    formulas: list[Expr]
    concepts: list[Concept]
    """New ones, and hints that have been given an executable part."""


class Consultant:
    def __init__(self, model: LanguageModel, briefing: Briefing, vocabulary: Vocabulary, probability: float) -> None:
        self.model, self.briefing, self._vocabulary, self._probability = model, briefing, vocabulary, probability
        self._sent = self._owed = self._opening = 0
        self._replies = self._used = self._formulas = self._rejected = 0
        self._heard_at: int | None = None
        self._round = 0
        self._next_abstraction = _FIRST_ABSTRACTION
        self._may_evolve = False
        self._unread: list[Concept] = []
        self._rng: np.random.Generator

    @property
    def is_waiting(self) -> bool:
        """Until the first formulas have come and had time to breed, or as many calls as opened the run have ended."""
        if self._heard_at is not None:
            return self._round < self._heard_at + _ROUNDS_TO_USE_A_REPLY
        return self._sent - self.model.pending < self._opening

    def interpret(self, hints: Sequence[Concept]) -> None:
        """Ask for a testable form of each hint that is only a sentence."""
        self._unread = [hint for hint in hints if hint.motif is None and hint.claim is None]
        for hint in self._unread:
            self._send(hint, self.briefing.prompt("interpret", hint=hint.sentence))

    def begin(self, observations: list[str], rng: np.random.Generator) -> None:
        """`rng` is for it alone, so that asking changes nothing in the search: only a usable reply does."""
        self.briefing.observations, self._rng = observations, rng

    def ask(self, search: Search, concepts: Sequence[Concept]) -> None:
        """Start the calls that are due. With no concepts, there is nothing to abstract or evolve."""
        front, rng = search.standings.front, self._rng
        fits = [fit for fit in front.improving() if size(fit.expr) <= _LONGEST_SHOWN] or front.improving()[:1]
        ranked = sorted((fit for fit in front if 1 < size(fit.expr) <= _LONGEST_SHOWN), key=front.length)
        good, bad = ranked[:3] or fits, ranked[3:][-3:]

        def send(tag: str, task: str, refuted: Sequence[Concept] = (), parents: Sequence[Fit] = ()) -> None:
            ideas = _sample(concepts, search, rng)
            self._send(tag, self.briefing.prompt(task, ideas, refuted, good=good, bad=bad, parents=parents))

        if not search.round and not self._opening:
            for _ in range(_OPENING_CALLS * (self._probability > 0)):
                send("formulas", "initialise")
            self._opening = self._sent
        self._owed = min(self._owed + int(rng.binomial(len(search.planner.islands), self._probability)), 4)
        while not self.model.spent and self.model.pending < self.model.concurrency:
            if concepts and bad and search.work >= self._next_abstraction:
                self._next_abstraction = _ABSTRACTION_GROWTH * search.work
                send("abstract", "abstract")
            elif self._may_evolve:
                self._may_evolve = False
                send("evolve", "evolve", [each for each in concepts if each.evidence.verdict is Verdict.REFUTED][-4:])
            elif self._owed:
                self._owed -= 1
                task = str(rng.choice(["mutate", "crossover", "initialise"], p=[0.5, 0.3, 0.2]))
                send("formulas", task if len(fits) > 1 else "initialise", parents=_parents(fits, rng))
            else:
                break

    def _send(self, tag: str | Concept, prompt: str) -> None:
        self._sent += self.model.send(prompt, tag, _REPLY_TOKENS)

    def collect(self, search: Search) -> Harvest:
        self._round, harvest = search.round, Harvest([], [])
        for tag, reply in self.model.collect(search.round):
            self._read(tag, reply, harvest)
        if harvest.formulas and self._heard_at is None:
            self._heard_at = search.round
        return harvest

    def _read(self, tag: str | Concept, reply: str, harvest: Harvest) -> None:
        before = len(harvest.formulas) + len(harvest.concepts)
        if tag == "formulas":
            formulas, rejected = read_formulas(reply, self._vocabulary)
            harvest.formulas.extend(formulas)
            self._formulas, self._rejected = self._formulas + len(formulas), self._rejected + rejected
        elif isinstance(tag, Concept):
            self._unread.remove(tag)
            readings = [concept for concept in read_concepts(reply, self._vocabulary) if concept.motif or concept.claim]
            harvest.concepts.extend(hinted(tag, reading.motif, reading.claim) for reading in readings[:1])
            harvest.concepts.extend(readings[1:])
            tag.is_paraphrased = bool(readings)
        else:
            harvest.concepts.extend(read_concepts(reply, self._vocabulary))
            self._may_evolve |= tag == "abstract"
        self._replies += 1
        self._used += len(harvest.formulas) + len(harvest.concepts) > before

    def conclude(self, search: Search, result: Result) -> None:
        """Wait briefly for the hints that are still unread, so that they can be tested, and say what the model did."""
        limits = search.limits
        until = min(limits.elapsed + _HINT_SECONDS, limits.seconds) * (limits.reason is not StopReason.INTERRUPTED)
        while self._unread and self.model.pending:
            replies = self.model.collect(search.round, wait=True, timeout=max(until - limits.elapsed, 0.0))
            for tag, reply in replies:
                if isinstance(tag, Concept):
                    self._read(tag, reply, Harvest([], []))
            if not replies:
                break
        usage, useless = self.model.usage, self._replies - self._used
        is_silent = not self._replies and limits.reason is StopReason.TIMEOUT
        failures = usage.calls if is_silent else usage.failures + useless
        result.llm = asdict(usage) | {"failures": failures, "replies_used": self._used}
        result.llm |= {"formulas_used": self._formulas, "formulas_rejected": self._rejected}
        if not usage.calls:
            result.remarks.append(f"The search ended before it had any need of {self.model.name}, which was not asked.")
            return
        late = usage.calls - usage.failures - self._replies
        remark = f"{self.model.summary()}. Replies used: {self._used}"
        remark += f"; with nothing usable: {useless}" * bool(useless) + f"; not in by the end: {late}" * bool(late)
        result.remarks.append(f"{remark}. Formulas used: {self._formulas}; rejected: {self._rejected}.")


def _sample(concepts: Sequence[Concept], search: Search, rng: np.random.Generator) -> list[Concept]:
    """The hints that the data have not refuted, and a few other concepts drawn by their evidence."""
    living = [concept for concept in concepts if concept.evidence.verdict is not Verdict.REFUTED]
    gains = search.standings.gains
    others = [
        concept
        for concept in living
        if concept.source in (Source.MODEL, Source.LIBRARY, Source.FRONT)
        or (concept.source is Source.STARTER and gains[concept.origin])
    ]
    odds = np.array(
        [
            concept.prior * (3 if concept.evidence.verdict is Verdict.SUPPORTED else 1)
            + math.log1p(gains[concept.origin])
            for concept in others
        ]
    )
    drawn = np.argsort(rng.exponential(size=len(others)) / odds)[:_SAMPLED_CONCEPTS]
    return [concept for concept in living if concept.source is Source.HINT] + [others[place] for place in drawn]


def _parents(fits: list[Fit], rng: np.random.Generator) -> list[Fit]:
    """Two formulas of the front, the later and closer ones more often."""
    return [fits[place] for place in np.argsort(rng.exponential(size=len(fits)) / np.arange(1, len(fits) + 1))[:2]]
