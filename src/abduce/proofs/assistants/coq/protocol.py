"""The calls of coqidetop's XML protocol, and what its replies say."""

import functools
import html
import re

from abduce.proofs.state import Goal, Rejected

INIT = '<call val="Init"><option val="none"/></call>'
GOALS = (
    '<call val="Subgoals"><goal_flags><string>full</string><bool val="true"/><bool val="false"/><bool val="true"/>'
    '<bool val="false"/></goal_flags></call>'
)
END = b"</value>"
# Text comes as a tree of layout instructions. The protocol's ready-made text is cut off at a fixed depth.
FORMAT = "--xml_format=Ppcmds"
_PIECE = re.compile(r'<ppdoc val="(?:string"><string>([^<]+)|break"><pair><int>[1-9]|newline)')


def add(sentence: str, parent: int) -> str:
    return (
        f'<call val="Add"><pair><pair><pair><pair><string>{html.escape(sentence, quote=False)}</string><int>-1</int>'
        f'</pair><pair><state_id val="{parent}"/><bool val="false"/></pair></pair><int>0</int></pair>'
        "<pair><int>0</int><int>0</int></pair></pair></call>"
    )


def edit_at(state: int) -> str:
    return f'<call val="Edit_at"><state_id val="{state}"/></call>'


def query(command: str, state: int) -> str:
    return (
        f'<call val="Query"><pair><route_id val="1"/><pair><string>{html.escape(command, quote=False)}</string>'
        f'<state_id val="{state}"/></pair></pair></call>'
    )


def value(reply: str) -> str:
    """The answer, without the feedback that came before it. Raises Coq's error if the call failed."""
    answer = reply[reply.index("<value ") :]
    if answer.startswith('<value val="fail"'):
        raise Rejected(_text(answer))
    return answer


def state_id(reply: str) -> int:
    return int(value(reply).split('"', 4)[3])


def messages(reply: str) -> list[str]:
    value(reply)
    parts = reply.split('<message_level val="')[1:]
    return [_text(part.partition("</message>")[0]) for part in parts if part.startswith(("notice", "info"))]


def goals(reply: str) -> tuple[Goal, ...]:
    # A reply is tens of kilobytes, and there are thousands, so each pass over one counts.
    opening, *parts = value(reply).split("<goal>")
    if parts and "<goals><list/>" in opening:
        raise Rejected("the goals are closed, but an existential variable has no value")
    # The shelved goals follow in a list of their own.
    count = next((index for index, part in enumerate(parts, 1) if not part.endswith("</goal>")), 0)
    return tuple(map(_goal, parts[:count]))


def _goal(xml: str) -> Goal:
    start = xml.index("<list")
    end = start if xml.startswith("<list/>", start) else xml.index("</list><ppdoc")
    return Goal(_context(xml[start:end]), _part(xml[end:]))


@functools.lru_cache(256)
def _context(xml: str) -> tuple[str, ...]:
    # Each hypothesis is a box. Boxes inside it stand within a pair that is still open.
    hypotheses, pieces, depth = [], [], 0
    for piece in xml.split('</ppdoc></pair></ppdoc><ppdoc val="box">'):
        pieces.append(piece)
        if not (depth := depth + _open_pairs(piece) - 1):
            hypotheses.append(_part("".join(pieces)))
            pieces = []
    return tuple(filter(None, [*hypotheses, _part("".join(pieces))]))


@functools.lru_cache(2048)
def _open_pairs(xml: str) -> int:
    return xml.count("<pair>") - xml.count("</pair>")


@functools.lru_cache(1024)
def _part(xml: str) -> str:
    return _text(xml)


def _text(xml: str) -> str:
    plain = "".join([piece or " " for piece in _PIECE.findall(xml)]).replace("&nbsp;", " ")
    return " ".join(html.unescape(plain).split())
