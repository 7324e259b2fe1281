"""Child processes: confined by bubblewrap where it works, limited in time and memory, and never left behind."""

import contextlib
import functools
import os
import select
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from abduce.proofs.state import Rejected

_CONFINE = ["--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all", "--die-with-parent"]
_POLL_SECONDS = 0.1
_UNWATCHED_SECONDS = 0.3
"""Measuring memory reads the whole process table, so a short wait goes without it."""


class Crashed(Rejected):
    """The assistant died, or had to be killed."""


@functools.cache
def _sandbox(bwrap: str | None) -> list[str]:
    # Installed is not enough: many containers forbid the namespaces that it needs.
    if bwrap and subprocess.run([bwrap, *_CONFINE, "true"], capture_output=True).returncode == 0:
        return [bwrap, *_CONFINE]
    return []


class Workspace:
    """What the processes of one run share: the only folder that they may write, a memory limit and a stop signal."""

    def __init__(self, folder: Path, megabytes: int) -> None:
        self.folder = folder
        self.megabytes = megabytes
        self.stop = threading.Event()
        self.waited = 0.0
        """Seconds spent on starting the processes, talking to them and ending them."""

    def run(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None, confined: bool = True
    ) -> tuple[bool, str]:
        """Run a command to its end. Returns whether it succeeded, and all that it printed."""
        child = Child(self, command, cwd, env, confined)
        try:
            output = child.read(None, float("inf"))
            return child.process.wait() == 0, output
        finally:
            child.kill()


class Child:
    def __init__(
        self,
        workspace: Workspace,
        command: Sequence[str],
        cwd: Path,
        env: Mapping[str, str] | None = None,
        confined: bool = True,
    ) -> None:
        self._workspace = workspace
        self._buffer = bytearray()
        folder, start = str(workspace.folder), time.monotonic()
        if confined and (sandbox := _sandbox(shutil.which("bwrap"))):
            command = [*sandbox, "--proc", "/proc", "--bind", folder, folder, *command]
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {}), "TMPDIR": folder},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        workspace.waited += time.monotonic() - start
        assert self.process.stdin and self.process.stdout  # noqa: PT018
        self._input, self._output = self.process.stdin, self.process.stdout

    def ask(self, request: str, until: bytes, seconds: float) -> str:
        data = memoryview(request.encode(errors="replace"))
        # On a busy core the assistant may do all its work before `write` returns.
        start = time.monotonic()
        try:
            while data:
                data = data[self._input.write(data) :]
        except OSError as error:
            raise Crashed("the assistant crashed") from error
        self._workspace.waited += time.monotonic() - start
        return self.read(until, seconds)

    def read(self, until: bytes | None, seconds: float) -> str:
        """Read through the marker, or to the end of the output if there is none."""
        start, checked, searched = time.monotonic(), 0.0, 0
        try:
            while until is None or (end := self._buffer.find(until, max(searched - len(until), 0))) < 0:
                if self._workspace.stop.is_set():
                    raise KeyboardInterrupt
                # Also while output keeps coming: an assistant can loop and print.
                if (elapsed := time.monotonic() - start) >= checked + _POLL_SECONDS:
                    self._check_limits(checked := elapsed, seconds)
                searched = len(self._buffer)
                if not select.select([self._output], [], [], _POLL_SECONDS)[0]:
                    continue
                if chunk := self._output.read(1 << 16):
                    self._buffer += chunk
                elif until is None:
                    return self._buffer.decode(errors="replace")
                else:
                    raise Crashed(f"the assistant crashed {self._buffer[-300:].decode(errors='replace')}".strip())
            reply = self._buffer[: end + len(until)].decode(errors="replace")
            del self._buffer[: end + len(until)]
            return reply
        finally:
            self._workspace.waited += time.monotonic() - start

    def _check_limits(self, elapsed: float, seconds: float) -> None:
        if elapsed > seconds:
            raise Crashed("timeout")
        if elapsed < _UNWATCHED_SECONDS:
            return
        import psutil

        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(self.process.pid)
            # Mapped libraries are shared and can be dropped, so only private pages count.
            memory = [process.memory_info() for process in (parent, *parent.children(recursive=True))]
            if sum(info.rss - getattr(info, "shared", 0) for info in memory) > self._workspace.megabytes << 20:
                raise Crashed(f"the assistant used more than {self._workspace.megabytes} MB (see --memory)")

    def kill(self) -> None:
        start = time.monotonic()
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._workspace.waited += time.monotonic() - start
        self._input.close()
        self._output.close()
