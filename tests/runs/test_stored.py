import json
import os
import subprocess
import sys

import numpy as np
import pytest

from abduce.errors import InputError
from abduce.runs import check_page_destination, read_json, render_page, update_json, write_atomic, write_json


def python(code, *args):
    return subprocess.Popen([sys.executable, "-c", code, *map(str, args)], stderr=subprocess.PIPE, text=True)


def test_json_is_readable_and_reads_back_exactly(tmp_path):
    path = tmp_path / "new folder" / "run.json"
    write_json(path, "run", 1, {"name": "Δp \udcff", "values": np.array([0.1 + 0.2, np.inf]), "kind": "other"})
    assert "Δp" in path.read_text(encoding="utf-8")
    assert read_json(path, "run", 2) == {
        "kind": "run",
        "version": 1,
        "name": "Δp \udcff",
        "values": [0.1 + 0.2, np.inf],
    }


def test_json_saved_by_a_windows_editor_opens(tmp_path):
    (tmp_path / "a").write_text('{"kind": "run",\r\n"version": 1}', encoding="utf-8-sig")
    assert read_json(tmp_path / "a", "run", 1)["version"] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"kind": "library", "version": 1}', "kind 'library'; expected 'run'"),
        (b'{"kind": "run", "version": 2}', "upgrade abduce"),
        (b'{"kind": "run", "version": "1"}', "no valid format version"),
        (b'{"kind": "run", "vers', "damaged"),
        (b"\x80\x04pickle", "damaged"),
        (b"[" * 5000, "damaged"),
        (b"[1, 2]", "not written by abduce"),
    ],
    ids=range(7),
)
def test_a_wrong_file_is_refused_untouched(tmp_path, content, cause):
    path = tmp_path / "file.json"
    path.write_bytes(content)
    for use, extra in ((read_json, ()), (write_json, ({},)), (update_json, (dict,))):
        with pytest.raises(InputError, match=cause):
            use(path, "run", 1, *extra)
    assert path.read_bytes() == content


def test_permissions_and_links_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_atomic(link, "new\r\n")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, link.is_symlink()) == (b"new\r\n", 0o640, True)


def test_a_write_that_runs_out_of_room_keeps_the_old_file(tmp_path):
    (tmp_path / "run").write_text("old")
    code = """import resource, sys; from abduce.runs import check_page_destination, write_atomic
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); write_atomic(sys.argv[1], 'x' * 10000)"""
    assert f"File too large: '{tmp_path / 'run'}'" in python(code, tmp_path / "run").communicate()[1]
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("run", "old")]


def test_a_killed_update_keeps_the_old_file_and_frees_the_lock(tmp_path):
    path = tmp_path / "lab.json"
    write_json(path, "lab", 1, {"n": 1})
    code = """import os, sys; from abduce.runs import check_page_destination, update_json
os.fsync = lambda _: os.kill(os.getpid(), 9); update_json(sys.argv[1], 'lab', 1, lambda _: {'n': 50})"""
    killed = python(code, path)
    killed.communicate()
    assert killed.returncode == -9
    assert update_json(path, "lab", 1, lambda old: {"n": old["n"] + 1}) == {"n": 2}


def test_updates_at_once_lose_nothing(tmp_path):
    code = """import sys, time; from abduce.runs import check_page_destination, update_json
for _ in range(20): update_json(sys.argv[1], 'lab', 1, lambda old: time.sleep(0.005) or {'n': old.get('n', 0) + 1})"""
    runs = [python(code, tmp_path / "lab.json") for _ in range(3)]
    assert [run.communicate()[1] for run in runs] == [""] * 3
    assert json.loads((tmp_path / "lab.json").read_text())["n"] == 60


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_atomic(tmp_path / "pipe", "text")
    assert os.read(reader, 10) == b"text"
    os.close(reader)


def test_a_page_keeps_text_as_text_and_loads_nothing(tmp_path):
    template = tmp_path / "report.html"
    template.write_text(
        '{% extends "base.html" %}{% block title %}{{ name }}{% endblock %}{% block content %}{{ name }}{% endblock %}'
    )
    page = render_page(template, name="<script>{{ 7 * 7 }}")
    assert page.count("&lt;script&gt;{{ 7 * 7 }}") == 3
    assert "<script" not in page
    assert "http://" not in page
    assert "https://" not in page


@pytest.mark.parametrize(
    ("name", "cause"), [("data.csv", "not a report"), (".", "not a report"), ("data.csv/page.html", "cannot write")]
)
def test_a_page_is_refused_a_place_that_it_could_not_take(name, cause, tmp_path):
    (tmp_path / "data.csv").write_text("x,y")
    with pytest.raises(InputError, match=cause):
        check_page_destination(tmp_path / name)
    check_page_destination(tmp_path / "new" / "page.html")
