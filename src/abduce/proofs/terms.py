"""Terms as both assistants print them with notations off: `@eq nat (S x) y`.

A term is a name, or a tuple of a head and its arguments. Binders are `(FORALL, name, type, body)` and the like. Of a
match only the scrutinee is kept, and whatever else the search has no use for is `OPAQUE`.
"""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

Term: TypeAlias = str | tuple[Any, ...]
Binders: TypeAlias = tuple[tuple[str, Term], ...]

FORALL, FUN, MATCH, OPAQUE = "forall", "fun", "match", "?"

_TOKEN = re.compile(r'"[^"]*"|=>|:=|[(){},|:]|(?:«[^»]*»|[^\s(){},|:@«"])+')
_WORD = re.compile(r"[^\W\d][\w'!?]*(?:\.[^\W\d][\w'!?]*)*")
_ENDS = {")", "}", ",", "|", "=>", ":", ":=", "with", "return", "as", "in", "end", ""}
# Where a variable is called S, Coq prints the successor with its module.
_LONG_NUMERAL = re.compile(r"(?<![\w.])((?:Datatypes\.)?S\s+)\((?:\1\(){11,}\1O(\)+)")


@functools.lru_cache(1 << 12)
def parse(text: str) -> Term:
    def shorten(found: re.Match[str]) -> str:
        depth = found[0].count("(")
        return f"{depth + 1}%nat{found[2][depth:]}"

    tokens = ["", *reversed(_TOKEN.findall(_LONG_NUMERAL.sub(shorten, text)))]
    try:
        return _term(tokens)
    except (IndexError, RecursionError):
        return OPAQUE


def _term(tokens: list[str]) -> Term:
    if tokens[-1] in (FORALL, FUN):
        kind, binders = tokens.pop(), []
        while tokens[-1] not in (",", "=>"):
            bracketed = tokens[-1] in "({" and tokens.pop()
            bound = list(iter(tokens.pop, ":"))
            type_ = _term(tokens)
            binders += [(name, type_) for name in bound]
            if bracketed:
                _skip(tokens)
                tokens.pop()
        tokens.pop()
        return bind(tuple(binders), _term(tokens), kind)
    if tokens[-1] in ("let", "fix", "cofix"):
        _skip(tokens)
        return OPAQUE
    parts: list[Term] = []
    while tokens[-1] not in _ENDS:
        token = tokens.pop()
        if token in ("(", MATCH):
            inner = _term(tokens)
            _skip(tokens)
            tokens.pop()
            parts.append(inner if token == "(" else (MATCH, inner))
        else:
            parts.append(token)
    return apply(parts[0], *parts[1:])


def _skip(tokens: list[str]) -> None:
    """Advance to the bracket that closes the current one."""
    depth = 0
    while tokens[-1] and (depth or tokens[-1] not in (")", "}", "end")):
        token = tokens.pop()
        depth += (token in ("(", "{", MATCH)) - (token in (")", "}", "end"))


def apply(function: Term, *more: Term) -> Term:
    if not more:
        return function
    if isinstance(function, str):
        return (function, *more)
    if function[0] == FUN:
        return apply(substitute(function[3], {function[1]: more[0]}), *more[1:])
    return function if function[0] == MATCH else (*function, *more)


def bind(binders: Binders, body: Term, kind: str = FORALL) -> Term:
    for name, type_ in reversed(binders):
        body = (kind, name, type_, body)
    return body


@functools.lru_cache(1 << 12)
def unbind(term: Term) -> tuple[Binders, Term]:
    binders = []
    while head(term) == FORALL:
        binders.append((term[1], term[2]))
        term = term[3]
    return tuple(binders), term


def head(term: Term) -> str:
    return term if isinstance(term, str) else term[0]


def arguments(term: Term) -> tuple[Term, ...]:
    return () if isinstance(term, str) or term[0] in (FORALL, FUN) else term[1:]


@functools.lru_cache(1 << 14)
def subterms(term: Term) -> tuple[Term, ...]:
    """Outermost first, and never under a binder."""
    return sum(map(subterms, arguments(term)), (term,))


@functools.lru_cache(1 << 16)
def names(term: Term) -> tuple[str, ...]:
    """The free names, in order of appearance."""
    if isinstance(term, str):
        return (term,)
    if term[0] in (FORALL, FUN):
        return (*names(term[2]), *(name for name in names(term[3]) if name != term[1]))
    return sum(map(names, term[1:]), (term[0],))


def is_complete(term: Term) -> bool:
    """Whether the term was read whole, so that it can be written back."""
    return not {MATCH, OPAQUE} & set(names(term))


def substitute(term: Term, values: Mapping[str, Term]) -> Term:
    if isinstance(term, str):
        return values.get(term, term)
    if term[0] in (FORALL, FUN):
        kind, name, type_, body = term
        inner = {key: value for key, value in values.items() if key != name}
        if name != "_" and any(name in names(value) for value in inner.values()):
            inner[name] = name = name + "'"
        return (kind, name, substitute(type_, values), substitute(body, inner))
    return apply(*map(substitute, term, itertools.repeat(values)))


def replace(term: Term, old: Term, new: Term) -> Term:
    if term == old:
        return new
    return (term[0], *(replace(argument, old, new) for argument in term[1:])) if arguments(term) else term


def match(pattern: Term, term: Term, variables: Collection[str], found: dict[str, Term]) -> bool:
    """Extend `found` so that it turns the pattern into the term, if that can be done."""
    if isinstance(pattern, str):
        return found.setdefault(pattern, term) == term if pattern in variables else pattern == term
    if isinstance(term, str) or len(pattern) != len(term):
        return False
    return all(map(match, pattern, term, itertools.repeat(variables), itertools.repeat(found)))


@functools.lru_cache(1 << 14)
def render(term: Term, special: Callable[[Term], str | None] | None = None, forall: str = FORALL) -> str:
    """Text that the assistant reads back as the term. `special` spells what it has its own syntax for."""
    if special and (text := special(term)) is not None:
        return text
    if isinstance(term, str):
        return term
    if term[0] in (FORALL, FUN):
        type_, body = render(term[2], special, forall), render(term[3], special, forall)
        if term[0] == FUN:
            return f"(fun ({term[1]} : {type_}) => {body})"
        return f"({type_} -> {body})" if term[1] == "_" else f"({forall} ({term[1]} : {type_}), {body})"
    return f"(@{term[0]} {' '.join(render(argument, special, forall) for argument in term[1:])})"


def fresh(stem: str, taken: Collection[str]) -> str:
    return next(name for number in range(len(taken) + 1) if (name := f"{stem}{number or ''}") not in taken)


def words(text: str) -> list[str]:
    """The identifiers of a piece of source text."""
    return _WORD.findall(text)


def rename(text: str, names: Mapping[str, str]) -> str:
    return _WORD.sub(lambda found: names.get(found[0], found[0]), text)
