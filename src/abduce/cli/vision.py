"""`abduce vision`: learn, classify, ask and export."""

import json
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from abduce.cli import options
from abduce.errors import InputError

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Learn what tells photos apart, and ask about them.")

LibraryFile = Annotated[Path, Argument(metavar="LIBRARY", help="A file that `learn` wrote.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report here.")]


@app.command()
def learn(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Photos, in a subfolder for each class.")],
    out: Annotated[Path, Option(metavar="LIBRARY", help="The JSON file to write. Its report goes beside it.")],
    classes: Annotated[str | None, Option(metavar="A,B,...", help="Learn these classes with no labels.")] = None,
    descriptors: Annotated[Path | None, Option(metavar="FILE", help="Your own descriptors: JSON, or lines.")] = None,
    rounds: Annotated[int | None, Option(min=0, max=100, metavar="N", help="Rounds of refinement (8).")] = None,
    subject: Annotated[str | None, Option(metavar="TEXT", help='What the photos show, such as "a bird".')] = None,
    critic: Annotated[str | None, Option(metavar="MODEL", help="A SigLIP or CLIP model's name or folder.")] = None,
    report: Report = None,
    llm: options.Llm = None,
    llm_url: options.LlmUrl = None,
    llm_max_calls: options.LlmMaxCalls = None,
    llm_max_tokens: options.LlmMaxTokens = None,
    prompts: options.Prompts = None,
    record: options.Record = None,
    replay: options.Replay = None,
    as_json: options.Json = False,
) -> None:
    """Learn the descriptors that tell classes apart."""
    import numpy as np

    from abduce.llm import open_model
    from abduce.runs import check_destination, check_page_destination, write_page
    from abduce.vision import learning, models
    from abduce.vision.critic import Critic
    from abduce.vision.folders import read_folder
    from abduce.vision.library import KIND, VERSION
    from abduce.vision.proposers import read_descriptors
    from abduce.vision.report import learning_report
    from abduce.vision.scoring import Scorer
    from abduce.vision.wording import describe_library, describe_verdicts

    found = read_folder(folder, None if classes is None else [name.strip() for name in classes.strip(", ").split(",")])
    own = read_descriptors(descriptors) if descriptors else ()
    settings = learning.Settings(learning.ROUNDS if rounds is None else rounds, own, subject, prompts=prompts)
    settings.check(found.labels)
    check_destination(out, KIND, VERSION)
    report = report or out.with_name(out.name.removesuffix(".json") + ".html")
    if report.resolve() == out.resolve():
        raise InputError(f"the library and the report cannot both be {out}")
    check_page_destination(report)
    judge = Critic(critic or models.CRITIC, show_progress=True)
    limits = {"max_calls": llm_max_calls, "max_tokens": llm_max_tokens}
    with open_model(llm, llm_url, record=record, replay=replay, **limits) or nullcontext() as model:
        embedded = judge.embed_photos(found.photos, keep_thumbnails=True)
        skipped = found.notes + embedded.problems
        _tell(f"Skipped: {problem}" for problem in skipped)
        truth = None if found.classes is None else np.array(found.classes)[embedded.places]
        outcome = learning.learn(embedded.vectors, found.labels, truth, judge, settings, model)
    library = outcome.library
    library.save(out)
    photos = [found.photos[place] for place in embedded.places]
    write_page(report, learning_report(outcome, Scorer(library, judge), photos, embedded.vectors))
    _tell([model.summary()] if model else [])
    _tell(describe_verdicts(outcome.history))
    if as_json:
        concepts = {learned.label: [d.text for d in learned.descriptors] for learned in library.classes}
        files = {"library": str(out), "report": str(report), "skipped": skipped}
        print(json.dumps({**library.summary, "concepts": concepts, **files, "llm": model and asdict(model.usage)}))
    else:
        _show([*describe_library(library), f"Wrote {out} and {report}."])


@app.command()
def classify(
    library: LibraryFile,
    paths: Annotated[list[Path], Argument(metavar="IMAGE_OR_FOLDER...")],
    as_json: options.Json = False,
) -> None:
    """Label photos, and say why."""
    from abduce.vision.photos import expand
    from abduce.vision.scoring import Scorer
    from abduce.vision.wording import describe_decision

    photos = expand(paths)
    scorer = Scorer.load(library, show_progress=True)
    embedded = scorer.critic.embed_photos(photos)
    _tell(f"Skipped: {problem}" for problem in embedded.problems)
    if not embedded.places:
        raise InputError("no photo could be read")
    decisions = [(str(photos[i]), scorer.explain(v)) for i, v in zip(embedded.places, embedded.vectors, strict=True)]
    if as_json:
        print(json.dumps([{"image": image, **asdict(why), "name_share": why.name_share} for image, why in decisions]))
    else:
        _show(line for image, why in decisions for line in describe_decision(image, why))


@app.command()
def ask(
    image: Annotated[Path, Argument(metavar="IMAGE")],
    question: Annotated[str, Argument(metavar="QUESTION", help="Optional with --program.")] = "",
    program: Annotated[Path | None, Option(metavar="FILE", help="Run this program, with no language model.")] = None,
    library: Annotated[Path | None, Option(metavar="FILE", help="A learned library, for Classify.")] = None,
    report: Report = None,
    detector: Annotated[str | None, Option(metavar="MODEL", help="An OWL-ViT model's name or folder.")] = None,
    vqa: Annotated[str | None, Option(metavar="MODEL", help="A BLIP VQA model's name or folder.")] = None,
    threshold: Annotated[
        float | None, Option(min=0.01, max=1, metavar="SCORE", help="The least score of a detection (0.1).")
    ] = None,
    llm: options.Llm = None,
    llm_url: options.LlmUrl = None,
    prompts: options.Prompts = None,
    record: options.Record = None,
    replay: options.Replay = None,
    as_json: options.Json = False,
) -> None:
    """Answer a question about a photo, step by step."""
    from abduce.llm import open_model
    from abduce.runs import check_page_destination, write_page
    from abduce.vision import models
    from abduce.vision.programs import asking
    from abduce.vision.programs.perception import THRESHOLD, Perception
    from abduce.vision.proposers import read_text
    from abduce.vision.report import answer_report
    from abduce.vision.scoring import Scorer

    if program and (llm or replay):
        raise InputError("give either --program or a language model to write one, not both")
    if report:
        check_page_destination(report)
    with open_model(llm, llm_url, record=record, replay=replay) or nullcontext() as model:
        answer = asking.ask(
            image,
            question,
            program=read_text(program) if program else None,
            model=model,
            scorer=Scorer.load(library) if library else None,
            perception=Perception(detector or models.DETECTOR, vqa or models.ANSWERER, threshold or THRESHOLD),
            prompts=prompts,
        )
    if report:
        write_page(report, answer_report(answer))
    _tell(line for line in (answer.note, model and model.summary()) if line)
    if as_json:
        print(json.dumps({**answer.as_json(), "llm": model and asdict(model.usage)}))
    else:
        _tell([] if answer.note else [f"{traced.step.text}  # {traced.shown}" for traced in answer.trace])
        _show([answer.answer])


@app.command()
def export(library: LibraryFile, label: Annotated[str, Argument(metavar="CLASS")]) -> None:
    """Print a learned class as a program over its descriptors."""
    from abduce.vision.library import Library
    from abduce.vision.programs.export import class_program

    print(class_program(Library.load(library), label), end="")


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        print(_printable(line))


def _tell(lines: Iterable[str]) -> None:
    for line in lines:
        print(_printable(line), file=sys.stderr)


def _printable(line: str) -> str:
    """File names and models' replies may hold a terminal's control codes, or bytes that are not text."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
