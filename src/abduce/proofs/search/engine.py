"""Iterative deepening over an and-or tree of goals.

Every goal is simplified, offered to the closers, and then to moves that cost part of the depth. What the assistant
answered is kept, so a deeper round pays only for what is new.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from abduce.proofs.search.proposer import Move, Proposer, View
from abduce.proofs.state import Goal, Proof, Rejected, State

_LONGEST_PATH = 60
_DEPTH = 6


class _Spent(Exception):
    """The attempt has looked at as many goals as it may."""


@dataclass
class _Branch:
    move: Move
    tried: bool = False
    children: list["_Node"] | None = None


@dataclass(eq=False)
class _Node:
    state: State
    view: View | None = None
    simplified: _Branch | None = None
    branches: list[_Branch] | None = None
    inductions: list[_Branch] | None = None
    failed: dict[bool, int] = field(default_factory=dict)
    slow: list[Move] = field(default_factory=list)
    """The closers that ran out of time, at an attempt with this `effort`."""
    effort: float = 1


def chain(tactics: tuple[str, ...], children: tuple[Proof, ...] = ()) -> Proof:
    return Proof(tactics[0], (chain(tactics[1:], children),) if tactics[1:] else children)


class Search:
    def __init__(self, proposer: Proposer) -> None:
        self.proposer, self.session = proposer, proposer.session
        self.furthest: State | None = None
        self.exhausted = False
        """Whether the last attempt ran out of things to try, rather than of effort."""
        self._solved: dict[Goal, Proof] = {}
        self._nodes: dict[Goal, _Node] = {}
        self._rules = -1
        self._allowed = self._widest = 0
        self._effort = 1.0

    def close(self, state: State, moves: Iterable[Move]) -> Proof | None:
        """The first of these moves that leaves no goal."""
        for move in moves:
            if (after := self.apply(state, move)) and not after.goals:
                return chain(move.tactics)
        return None

    def apply(self, state: State, move: Move) -> State | None:
        for index, tactic in enumerate(move.tactics):
            if (index and len(state.goals) != 1) or not (after := self.session.attempt(state, tactic, move.weight)):
                return None
            state = after
        return state

    def attempt(self, state: State, effort: float = 1, induct: bool = True) -> Proof | None:
        if self._rules != len(self.proposer.rules):
            self._rules, self._nodes = len(self.proposer.rules), {}
        self._allowed, self._effort, self.exhausted = round(effort * self.proposer.nodes), effort, False
        self._widest = round((300 + 2 * len(str(state))) * effort**0.5 * self.proposer.growth)
        for node in self._nodes.values():
            node.failed.clear()
        try:
            for depth in range(_DEPTH + 1):
                if proof := self._solve(self._node(state), depth, induct, ()):
                    return proof
            self.exhausted = effort > 2 and not any(node.slow for node in self._nodes.values())
        except _Spent:
            pass
        return None

    def stuck(self, state: State) -> list[View]:
        """The simplified goals that the last attempt on this state left open, nearest first."""
        found, queue = [], [self._node(state)]
        for node in queue:
            if node.state.goals[0] in self._solved or not node.view:
                continue
            if not node.simplified:
                found.append(node.view)
            branches = [node.simplified] if node.simplified else [*(node.inductions or []), *(node.branches or [])]
            for branch in branches:
                fresh = [child for child in branch.children or [] if child not in queue]
                # A forced step is no further away than the goal that it came from.
                position = queue.index(node) + 1 if node.simplified else len(queue)
                queue[position:position] = fresh
        return found

    def _node(self, state: State) -> _Node:
        return self._nodes.setdefault(state.goals[0], _Node(state))

    def _solve(self, node: _Node, depth: int, induct: bool, path: tuple[_Node, ...]) -> Proof | None:
        goal = node.state.goals[0]
        if goal not in self._solved and node.failed.get(induct, -1) < depth:
            if node in path or len(path) > _LONGEST_PATH or len(goal.target) > self._widest:
                return None
            try:
                proof = self._expand(node, depth, induct, (*path, node))
            except Rejected:
                proof = None
            if proof:
                self._solved[goal] = proof
            node.failed[induct] = depth
        return self._solved.get(goal)

    def _expand(self, node: _Node, depth: int, induct: bool, path: tuple[_Node, ...]) -> Proof | None:
        if not node.view:
            if self._allowed <= 0:
                raise _Spent
            node.view = view = View(node.state, self.proposer.theory)
            options = (_Branch(move) for move in self.proposer.simplifications(view))
            node.simplified = next((branch for branch in options if self._children(node, branch) is not None), None)
            if not node.simplified:
                self._allowed -= 1
                if proof := self._close(node, self.proposer.closers(view), 1):
                    return proof
                self._note(node.state)
        elif node.slow and node.effort < self._effort and (proof := self._close(node, node.slow, self._effort)):
            return proof
        if node.simplified:
            return self._follow(node, node.simplified, depth, induct, path)
        if node.branches is None:
            node.branches = [_Branch(move) for move in self.proposer.moves(node.view)]
        if node.inductions is None and (induct or self._effort > 2):
            node.inductions = [_Branch(move) for move in self.proposer.inductions(node.view)]
        for branch in node.inductions or [] if induct else []:
            if branch.move.cost <= depth and (
                proof := self._follow(node, branch, depth - branch.move.cost, False, path)
            ):
                return proof
        for branch in node.branches:
            move = branch.move
            if move.cost <= depth:
                if proof := self._follow(node, branch, depth - move.cost, induct and move.final, path):
                    return proof
                if move.final and branch.children is not None:
                    return None
        for branch in (node.inductions or [])[:1] if self._effort > 2 and not induct and depth >= 3 else []:
            if proof := self._follow(node, branch, depth - 3, False, path):
                return proof
        return None

    def _close(self, node: _Node, closers: Iterable[Move], effort: float) -> Proof | None:
        node.slow, node.effort = [], max(effort, self._effort)
        for closer in closers:
            timeouts = self.session.timeouts
            if proof := self.close(node.state, [closer._replace(weight=closer.weight * effort**0.75)]):
                return proof
            node.slow += [closer] * (self.session.timeouts > timeouts)
        return None

    def _children(self, node: _Node, branch: _Branch) -> list[_Node] | None:
        if not branch.tried:
            after = self.apply(node.state, branch.move)
            branch.tried = True
            if (
                after
                and node.state.goals[0] not in after.goals
                and not any("?" in _loose(goal) for goal in after.goals)
            ):
                branch.children = [self._node(state) for state in self.session.split(after)]
        return branch.children

    def _follow(self, node: _Node, branch: _Branch, depth: int, induct: bool, path: tuple[_Node, ...]) -> Proof | None:
        if (children := self._children(node, branch)) is None:
            return None
        proofs = []
        for child in children:
            if not (proof := self._solve(child, depth, induct, path)):
                return None
            proofs.append(proof)
        return chain(branch.move.tactics, tuple(proofs))

    def _note(self, state: State) -> None:
        """Keep the open goal of the user's theorem that was reached by finishing most of the goals before it."""

        def progress(state: State) -> tuple[int, int]:
            first = next((step for step in state.steps if isinstance(step, int)), -1)
            return first, -len(state.steps)

        if isinstance(state.root, int) and (not self.furthest or progress(state) > progress(self.furthest)):
            self.furthest = state


def _loose(goal: Goal) -> str:
    """The first characters of the target's words: one that starts with `?` is shared with another goal."""
    return "".join(word.lstrip("(")[:1] for word in goal.target.split() if word != "?=")
