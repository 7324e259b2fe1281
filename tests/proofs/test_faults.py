"""Loops, crashes and interruptions lose no finished proof and leave no process behind."""

import contextlib
import signal
import subprocess
import sys
import threading

import psutil
import pytest
from scripted_server import FOR_EVER, Answer

from abduce.proofs import gate
from abduce.proofs.assistants import open_document
from abduce.proofs.assistants.process import Child, Crashed, Workspace
from abduce.proofs.state import Clock, OutOfTime, Rejected

TWO = "Theorem easy : True.\nAdmitted.\nParameter P : Prop.\nTheorem hard : P.\nAdmitted.\n"
SESSIONS = {
    ".v": ("Theorem t : forall n : nat, n = n.\nAdmitted.\n", "intro n", "repeat assert True by auto", "reflexivity"),
    ".lean": ("theorem t : ∀ n : Nat, n = n := sorry\n", "intro n", "repeat skip", "rfl"),
}


@contextlib.contextmanager
def first_goal(path, **limits):
    with open_document(path, **limits) as document, contextlib.closing(document.session()) as session:
        session.enter(document.theorems[0])
        yield session, session.holes()[0][0]


@pytest.mark.parametrize("suffix", SESSIONS)
def test_a_session_outlives_a_loop_and_a_crash(suffix, save):
    source, opening, loop, closing = SESSIONS[suffix]
    earlier = set(psutil.Process().children(recursive=True))
    with first_goal(save(f"Loop{suffix}", source)) as (session, root):
        state = session.run(root, opening)
        with session.within(Clock(0.5)), pytest.raises(Rejected):
            session.run(state, loop)
        session.run(state, closing)
        for process in set(psutil.Process().children()) - earlier:
            process.kill()
        # A step may still be answered while the signal is on its way.
        with pytest.raises(Rejected, match="crashed"):
            session.run(state, loop, weight=50)
        assert session.run(state, closing).goals == ()
    assert set(psutil.Process().children(recursive=True)) <= earlier


def test_an_assistant_that_will_not_stop_is_not_waited_for_past_the_time(save):
    earlier = set(psutil.Process().children(recursive=True))
    with first_goal(save("Frozen.v", SESSIONS[".v"][0])) as (session, root):
        for process in set(psutil.Process().children(recursive=True)) - earlier:
            process.suspend()
        session.clock = Clock(0)
        with pytest.raises(OutOfTime):
            session.sequent(root)


def test_a_process_that_keeps_printing_still_times_out(tmp_path):
    child = Child(Workspace(tmp_path, 1000), ["sh", "-c", "while :; do echo; done"], tmp_path)
    with pytest.raises(Crashed, match="timeout"):
        child.read(b"never", 0.1)
    child.kill()


def test_a_tactic_that_eats_memory_is_stopped(save):
    with first_goal(save("Huge.v", "Theorem t : Nat.pow 2 40 = 0 \\/ True.\nAdmitted.\n"), megabytes=400) as found:
        session, root = found
        with pytest.raises(Rejected, match="more than 400 MB"):
            session.run(root, "vm_compute", weight=50)
        assert session.run(root, "auto").goals == ()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_what_was_proved(number, save, script):
    asked = threading.Event()
    server, _ = script(lambda _: asked.set() or Answer(delay=FOR_EVER))
    path = save("Two.v", TWO)
    options = ["--write", "--jobs", "1", "--time", "3000", "--llm", server.model, "--llm-url", server.url]
    # Tests that a shell started in the background hand on an ignored SIGINT.
    start = "import signal, abduce.cli; signal.signal(signal.SIGINT, signal.default_int_handler); abduce.cli.main()"
    with subprocess.Popen([sys.executable, "-c", start, "prove", path, *options], stderr=subprocess.PIPE) as run:
        try:
            assert asked.wait(600)
            assistants = psutil.Process(run.pid).children(recursive=True)
        finally:
            run.send_signal(number)
        errors = run.communicate()[1].decode()
    assert run.returncode == 130
    assert "Traceback" not in errors
    assert path.read_text() == TWO.replace("Admitted.", "Proof.\n  auto.\nQed.", 1)
    assert assistants
    assert [left for left in psutil.wait_procs(assistants, 2)[1] if left.status() != psutil.STATUS_ZOMBIE] == []


def test_nohup_is_respected():
    code = "import signal as s, abduce.cli.prove as p; p.end_like_ctrl_c(); s.raise_signal(s.SIGHUP)"
    assert subprocess.run(["nohup", sys.executable, "-c", code], capture_output=True).returncode == 0


def test_bubblewrap_confines_writing_wherever_it_can_run(tmp_path):
    (inside := tmp_path / "inside").mkdir()
    works = subprocess.run(["bwrap", "--ro-bind", "/", "/", "--unshare-all", "--proc", "/proc", "true"]).returncode == 0
    Workspace(inside, 1000).run(["touch", "allowed", "../forbidden"], inside)
    assert (inside / "allowed").exists()
    assert (tmp_path / "forbidden").exists() != works


def test_a_fault_on_one_theorem_and_ctrl_c_at_the_gate_keep_the_other_proofs(save, prove, monkeypatch):
    def fail(*_):
        raise RecursionError

    def interrupt(*_):
        monkeypatch.setattr(gate, "judge", judge)
        raise KeyboardInterrupt

    judge = gate.judge
    monkeypatch.setattr(gate, "judge", interrupt)
    monkeypatch.setattr("abduce.proofs.search.engine.Search.attempt", fail)
    result, found = prove(save("Two.v", TWO))
    assert (result.interrupted, found["easy"].status, found["hard"].status) == (True, "proved", "unproved")
    assert "RecursionError" in found["hard"].reason
