"""`abduce prove`."""

import json
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from abduce.cli import options

if TYPE_CHECKING:
    from abduce.proofs.run import TheoremResult


def say(line: str) -> None:
    """Progress and summaries go to standard error, so that standard output can be piped."""
    print(line, file=sys.stderr)


def end_like_ctrl_c() -> None:
    """A request to terminate, or a closed terminal, ends the assistants and keeps what was proved."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        # Under `nohup` a closed terminal must end nothing.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def describe(theorem: "TheoremResult") -> str:
    lines = [f"{theorem.status}: {theorem.name} (line {theorem.line})"]
    if theorem.lemmas:
        lines.append(f"with new lemmas: {', '.join(lemma['name'] for lemma in theorem.lemmas)}")
    if theorem.axioms:
        lines.append(f"from your axioms: {', '.join(theorem.axioms)}")
    if theorem.counterexample:
        lines.append(
            f"counterexample: {', '.join(f'{name} = {value}' for name, value in theorem.counterexample.items())}"
        )
    if theorem.reason:
        lines.append(theorem.reason)
    if theorem.state:
        lines.append(f"furthest state{', after ' * bool(theorem.tactics)}{'; '.join(theorem.tactics)}:")
        lines += [f"  {line}" for line in theorem.state.splitlines()]
    return "\n  ".join(lines)


def prove(
    file: Annotated[Path, Argument(metavar="FILE", help="A Coq (.v) or Lean 4 (.lean) file.")],
    theorem: Annotated[list[str] | None, Option(metavar="NAME", help="Only this theorem. May be repeated.")] = None,
    time: Annotated[float, Option(metavar="S", help="Seconds of search for each theorem.")] = 60,
    jobs: options.Jobs = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write a copy with the proofs.")] = None,
    write: Annotated[bool, Option("--write", help="Put the proofs into the file itself.")] = False,
    library: Annotated[Path | None, Option(metavar="FILE", help="Reuse and keep proofs and lemmas here.")] = None,
    traces: Annotated[Path | None, Option(metavar="FILE", help="Append every step tried, as JSON Lines.")] = None,
    memory: Annotated[int, Option(min=256, metavar="MB", help="Restart an assistant that uses more.")] = 4096,
    hint: Annotated[list[str] | None, Option(metavar="TEXT", help="An informal proof, for the model.")] = None,
    automation: Annotated[bool, Option(help="Without it, only the model proposes steps.")] = True,
    llm: options.Llm = None,
    llm_url: options.LlmUrl = None,
    llm_max_calls: options.LlmMaxCalls = None,
    llm_max_tokens: options.LlmMaxTokens = None,
    prompts: options.Prompts = None,
    as_json: options.Json = False,
) -> None:
    """Fill in the missing proofs of a Coq or Lean 4 file. Prints a diff; exits with 0 only if all are proved."""
    from abduce.proofs import run

    end_like_ctrl_c()
    result = run.prove(
        file,
        theorem=theorem or (),
        time=time,
        jobs=jobs,
        output=output,
        write=write,
        hints=hint or (),
        library=library,
        traces=traces,
        automation=automation,
        memory=memory,
        progress=say,
        llm=llm,
        llm_url=llm_url,
        llm_max_calls=llm_max_calls,
        llm_max_tokens=llm_max_tokens,
        prompts=prompts,
    )
    if as_json:
        print(json.dumps(result.to_json()))
    elif not write and output is None:
        sys.stdout.buffer.write(result.diff)
        sys.stdout.flush()
    for item in result.theorems:
        say(describe(item))
    proved = sum(item.status == "proved" for item in result.theorems)
    say(f"{proved} of {len(result.theorems)} proved" if result.theorems else f"{file} has no unfinished proof")
    raise Exit(130 if result.interrupted else 0 if result.proved else 1)
