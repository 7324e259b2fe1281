"""Every feature but the provers, through Python and the command, on a small, a usual and a ten-times-usual input.

    python benchmarks/width.py [--only WORD]       # the equations
    python benchmarks/width.py --photos FOLDER     # vision, on FOLDER/CLASS/*: 2 classes or more, of 20 photos or more

It prints a Markdown table, of seconds of CPU on one thread. Python's are of the call alone, in a process that has made
it before. The command's are of the whole process, with its peak memory. It needs Linux.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from abduce import SymbolicRegressor, compare_forms
from abduce.equations.derivative import add_derivatives
from abduce.equations.table import read_table

ITERATIONS = 2
FORMS = ["V*x0/(K + x0)*x1", "V*x0**n*x1", "V*tanh(k*x0)*x1"]
# A child inherits its parent's peak memory, so a small process starts the one that is measured.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


def measure(*arguments):
    """The seconds of CPU and the peak megabytes of a new Python process."""
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=one_thread)
    if done.returncode:
        sys.exit(done.stderr)
    return tuple(map(float, done.stdout.split()))


def table(rows=1000, columns=4, groups=None):
    """A law with 1% noise. In groups, its scale differs."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0.5, 6, (rows, columns))).add_prefix("x")
    y = 3.7 * frame.x0 * frame.x1 / (1.9 + frame.x0) * (1 + 0.01 * rng.normal(size=rows))
    if groups:
        frame["run"] = np.arange(rows) % groups
        y *= rng.uniform(1, 3, groups)[frame.run]
    return frame.assign(y=y)


def fitting(frame, *flags, given=None, **params):
    frame.to_parquet("fit.parquet")
    model = SymbolicRegressor(niterations=ITERATIONS, n_jobs=1, random_state=0, verbosity=0, **params)
    command = ["fit", "fit.parquet", "--iterations", ITERATIONS, "--jobs", 1, *flags]
    return lambda: model.fit(frame.drop(columns="y"), frame.y, **given or {}), command


@cache
def fitted(groups=None):
    """A model and its run folder. What is read from a run grows with its groups, and not with its rows."""
    run, given = f"run{groups}", {"groups": "run"} if groups else None
    return fitting(table(20 * (groups or 500), groups=groups), given=given, run_folder=run)[0](), run


def reading(name, write):
    def case(rows):
        write(table(rows), name)
        return lambda: read_table(name), ["predict", fitted()[1], name]

    return case


def with_hints(count):
    claims = ["increases with {}", "saturates with {}", "periodic in {}", "exp(-?a/{})", "?a/(?b + {}**2)"]
    hints = [claim.format(f"x{column}") for column in range(10) for claim in claims][:count]
    return fitting(table(columns=10), *(f"--hint={hint}" for hint in hints), hints=hints)


def with_library(count):
    parts = [f"{name}({inner})" for name in ("exp", "log", "sin", "sqrt", "tanh") for inner in ("?a", "?b", "?a*?b")]
    motifs = [f"{a}/({n} + {b})" for n in range(1, 6) for a, b in itertools.product(parts, parts)][:count]
    content = {"kind": "concept library", "version": 1, "concepts": [{"sentence": m, "motif": m} for m in motifs]}
    for name in ("python.json", "command.json"):
        Path(name).write_text(json.dumps(content))
    return fitting(table(), "--library", "command.json", library="python.json")


def with_groups(count):
    return fitting(table(20 * count, groups=count), "--group", "run", given={"groups": "run"})


def with_derivative(rows):
    t = np.linspace(0, 30, rows)
    frame = pd.DataFrame({"t": t, "y": np.sin(t) / (1 + t) + 0.001 * np.random.default_rng(0).normal(size=rows)})
    return lambda: add_derivatives(frame, "y:t"), fitting(frame, "--derivative", "y:t")[1]


def predicting(rows):
    (frame := table(rows)).to_parquet("new.parquet")
    model, run = fitted()
    return lambda: model.predict_interval(frame), ["predict", run, "new.parquet", "--interval", 0.95]


def storing(groups):
    model = fitted(groups)[0]
    return lambda: (model.save("model.json"), SymbolicRegressor.load("model.json")), None


def exporting(groups):
    model, run = fitted(groups)
    return lambda: model.export("c", group=0), ["export", run, "--to", "c", "--group", 0]


def reporting(groups):
    model, run = fitted(groups)
    return lambda: model.report("report.html"), ["report", run]


def suggesting(count):
    model, run = fitted()
    return lambda: model.suggest(n=count), ["suggest", run, "--count", count]


def comparing(rows):
    (frame := table(rows)).to_parquet("forms.parquet")
    settings = {"niterations": ITERATIONS / 4, "n_jobs": 1, "random_state": 0}
    flags = ["--iterations", ITERATIONS / 4, "--jobs", 1, *(f"--form={form}" for form in FORMS)]
    return lambda: compare_forms(FORMS, frame.drop(columns="y"), frame.y, **settings), [
        "compare",
        "forms.parquet",
        *flags,
    ]


def equation_features():
    many, some, groups = (100, 100_000, 1_000_000), (100, 10_000, 100_000), (3, 100, 1000)
    european = {"sep": ";", "decimal": ",", "float_format": "%.6g", "index": False}
    return [
        ("Read CSV", "rows", many, reading("t.csv", lambda frame, name: frame.to_csv(name, index=False))),
        ("Read CSV with decimal commas", "rows", many, reading("t.csv", lambda f, name: f.to_csv(name, **european))),
        ("Read a workbook", "rows", some, reading("t.xlsx", lambda frame, name: frame.to_excel(name, index=False))),
        ("Read Parquet", "rows", many, reading("t.parquet", pd.DataFrame.to_parquet)),
        ("Add a derivative", "rows", some, with_derivative),
        ("Fit", "rows", many, lambda rows: fitting(table(rows))),
        ("Fit", "columns", (2, 20, 200), lambda columns: fitting(table(columns=columns))),
        ("Fit", "hints", (1, 5, 50), with_hints),
        ("Fit", "concepts in a library", (5, 100, 1000), with_library),
        ("Fit", "groups", groups, with_groups),
        ("Predict, with intervals", "rows", many, predicting),
        ("Save and load", "groups", groups, storing),
        ("Export to C", "groups", groups, exporting),
        ("Report", "groups", groups, reporting),
        ("Suggest", "points", (1, 10, 100), suggesting),
        ("Compare 3 forms", "rows", some, comparing),
    ]


def vision_features(folder):
    from vision_programs import draw, scatter

    from abduce import ConceptClassifier
    from abduce.vision.folders import read_folder
    from abduce.vision.programs.asking import ask

    found = read_folder(folder)
    classes = [[p for p, place in zip(found.photos, found.classes, strict=True) if place == c] for c in (0, 1)]

    def unseen(count):
        """Photos of two classes, each with a tail of its own, so that no cache holds it."""
        copies = Path(tempfile.mkdtemp(dir="."))
        for number in range(count):
            (place := copies / found.labels[number % 2]).mkdir(exist_ok=True)
            photo = classes[number % 2][number // 2]
            (place / f"{number}{photo.suffix}").write_bytes(photo.read_bytes() + os.urandom(8))
        return copies

    def learning(count):
        photos = sorted(unseen(count).glob("*/*"))
        command = ["vision", "learn", unseen(count), "--out", "library.json"]
        return lambda: ConceptClassifier().fit(photos, [photo.parent.name for photo in photos]), command

    def classifying(count):
        model, photos = ConceptClassifier.load("library.json"), sorted(unseen(count).glob("*/*"))
        return lambda: model.explain(photos), ["vision", "classify", "library.json", unseen(count)]

    def asking(count):
        chance = random.Random(0)
        draw(scatter(["circle"] * 3, chance), chance).save("scene.png")
        steps = [f"BOX{step} = Loc(image=IMAGE, object='circle number {step}')" for step in range(count)]
        steps += ["COLOUR = Vqa(image=IMAGE, question='What color is the circle?')", "FINAL = Result(var=COLOUR)"]
        Path("program.txt").write_text(program := "\n".join(steps))
        return lambda: ask("scene.png", "", program=program), ["vision", "ask", "scene.png", "--program", "program.txt"]

    return [
        ("Learn", "new photos", (2, 4, 40), learning),
        ("Classify", "new photos", (1, 3, 30), classifying),
        ("Ask", "things to find", (1, 3, 30), asking),
    ]


def row(title, unit, sizes, case):
    case(sizes[0])[0]()
    calls, commands = [], []
    for size in sizes:
        call, command = case(size)
        began = time.process_time()
        call()
        calls.append(time.process_time() - began)
        commands += [measure("-m", "abduce", *command)] if command else []
    cells = [
        [f"{size:,}" for size in sizes],
        [f"{seconds:.3f}" if seconds < 0.1 else f"{seconds:.2f}" for seconds in calls],
        [f"{seconds:.1f}" for seconds, _ in commands],
        [f"{megabytes:,.0f}" for _, megabytes in commands],
    ]
    counts, *figures = (" / ".join(cell) for cell in cells)
    return f"| {title} | {counts} {unit} | {' | '.join(figures)} |"


def main():
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cli.add_argument("--only", default="", help="the features whose name or unit holds this")
    cli.add_argument("--photos", type=lambda name: Path(name).resolve())
    args = cli.parse_args()
    features = vision_features(args.photos) if args.photos else equation_features()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        os.chdir(folder)
        print("| Feature | Inputs | Python, s | Command, s | Command, MB |\n|---|---|---|---|---|")
        print("| `abduce --help` | | | {:.2f} | {:.0f} |".format(*measure("-m", "abduce", "--help")))
        for feature in features:
            if args.only.lower() in f"{feature[0]} {feature[1]}".lower():
                print(row(*feature), flush=True)


if __name__ == "__main__":
    main()
