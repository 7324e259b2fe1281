"""Keeps one fit's concepts: lets them steer its search, tests them, and stores what it taught."""

import warnings
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from abduce.equations.concepts.checking import Examiner
from abduce.equations.concepts.claims import suggested_motifs
from abduce.equations.concepts.concept import Concept, Source
from abduce.equations.concepts.findings import Findings
from abduce.equations.concepts.hints import Vocabulary
from abduce.equations.concepts.library import lessons, starter_concepts, update_library
from abduce.equations.concepts.observing import observe
from abduce.equations.concepts.shapes import MAX_HOLES, MAX_NODES, fill, holes_of, shared_shapes
from abduce.equations.concepts.steering import Steering
from abduce.equations.expression.printing import to_text
from abduce.equations.expression.tree import Expr, columns_of, constant, size
from abduce.equations.result import Result
from abduce.equations.search.engine import Search
from abduce.equations.search.stopping import SECOND
from abduce.equations.settings import Settings
from abduce.errors import InputError

if TYPE_CHECKING:
    from abduce.equations.concepts.consulting import Consultant

_FIRST_REVIEW, _REVIEW_GROWTH = 0.4 * SECOND, 1.7
_REVIEW_WORK = 0.01 * SECOND
_MINED_FROM, _MINED = 6, 3


class Guide:
    def __init__(
        self, settings: Settings, vocabulary: Vocabulary, given: list[Concept], consultant: "Consultant | None"
    ) -> None:
        """`given` are the hints and the library's concepts."""
        self._settings, self._vocabulary, self._consultant = settings, vocabulary, consultant
        self._concepts: list[Concept] = []
        self._given = given
        self._steering: Steering | None = None
        self._known: set[object] = set()
        self._origins = 0
        self._next_review = _FIRST_REVIEW

    @property
    def is_waiting(self) -> bool:
        return self._consultant is not None and self._consultant.is_waiting

    def advise(self, search: Search) -> None:
        if not search.standings.front:
            return
        if self._steering is None:
            # The order of the shuffled rows carries the search's seed.
            self._steering = Steering(search, np.random.default_rng(np.argsort(search.problem.y[:32])))
            for concept in [*self._given, *starter_concepts()]:
                self._adopt(concept, self._steering)
            if self._consultant:
                observations = observe(search, self._vocabulary.names, self._vocabulary.target)
                self._consultant.begin(observations.sentences, self._steering.rng.spawn(1)[0])
        steering = self._steering
        if search.work >= self._next_review:
            self._next_review = _REVIEW_GROWTH * search.work
            self._review(steering)
        if self._consultant:
            formulas, concepts = self._consultant.collect(search)
            for formula in formulas:
                self._take(formula, steering)
            for concept in concepts:
                self._adopt(concept, steering)
            if not search.standings.is_exact:
                self._consultant.ask(search, self._concepts)
        steering.advise()

    def _adopt(self, concept: Concept, steering: Steering) -> None:
        identity = concept.claim or concept.motif or concept.sentence
        is_repeat = concept.source is not Source.HINT and identity in self._known
        if not self._settings.use_concepts or is_repeat:
            return
        self._known.add(identity)
        if not concept.origin:
            self._concepts.append(concept)
            concept.origin = self._origins = self._origins + 1
        steering.add(concept, suggested_motifs(concept.claim) if concept.claim else filter(None, [concept.motif]))
        if concept.motif is not None and not holes_of(concept.motif) and concept.source is not Source.DATA:
            steering.search.propose(concept.motif, concept.origin)

    def _take(self, formula: Expr, steering: Steering) -> None:
        """Use a model's formula whole and in parts. A constant that it left open may be far from 1, so try others."""
        self._origins += 1
        open_constants = holes_of(formula)
        steering.search.propose(fill(formula, dict.fromkeys(open_constants, constant(1.0))), self._origins)
        if 0 < len(open_constants) <= MAX_HOLES and size(formula) <= MAX_NODES:
            steering.try_once(Concept("", Source.MODEL, origin=self._origins), formula)

    def _review(self, steering: Steering) -> None:
        """Retire the claims that the data refute, and mine the front and the data for new concepts."""
        search, names = steering.search, self._vocabulary.names
        front = search.standings.front
        claimed = [(each, each.claim) for each in self._concepts if each.claim and each.source is not Source.DATA]
        if claimed:
            # A formula of the first rounds may be far off even where its residuals look like noise.
            examiner = Examiner(front.pick.expr, search.judge.problem, names, has_pattern=True)
            for concept, claim in claimed:
                concept.evidence = examiner.check(claim)
        search.charge(_REVIEW_WORK)
        observations = observe(search, names, self._vocabulary.target)
        if self._consultant:
            self._consultant.briefing.observations = observations.sentences
        motifs = shared_shapes(fit.expr for fit in front.improving()[-_MINED_FROM:] if columns_of(fit.expr))
        mined = [Concept(f"Good formulas share {to_text(m)}.", Source.FRONT, m, prior=0.9) for m in motifs[:_MINED]]
        for concept in [*observations.concepts, *mined]:
            self._adopt(concept, steering)

    def conclude(self, search: Search, result: Result) -> None:
        if self._consultant:
            self._consultant.conclude(search, result)
        if not self._settings.use_concepts:
            return
        concepts = list(dict.fromkeys([*self._given, *self._concepts]))
        with np.errstate(all="ignore"):
            findings = Findings(result, search.problem)
            result.concepts = findings.report(concepts)
        if verdicts := Counter(concept.evidence.verdict for concept in concepts if concept.source is Source.MODEL):
            counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
            result.remarks.append(f"The model's concepts: {counts}.")
        if (path := self._settings.library) is not None:
            learnt = lessons(result.best.expr, findings.claims, len(result.names)) if findings.is_explained else []
            try:
                update_library(path, learnt)
            except (InputError, OSError) as error:
                # The fit is worth more than the library's update, so it is not thrown away.
                result.remarks.append(f"The library was not updated: {error}.")
                warnings.warn(result.remarks[-1], stacklevel=2)
