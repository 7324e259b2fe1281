"""Where Lean is, what a Lake project adds to it, and the compiled driver."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from abduce.errors import InputError
from abduce.proofs.assistants.process import Child, Workspace
from abduce.proofs.state import Rejected
from abduce.runs import write_atomic

INSTALL = "install it with elan (https://lean-lang.org/install), or with `conda install -c conda-forge lean4`"
TESTED = "4.33"
DRIVER, GATE = "AbduceDriver", "AbduceGate"


class Project:
    def __init__(self, path: Path, workspace: Workspace) -> None:
        if not shutil.which("lean"):
            raise InputError(f"Lean is not on PATH: {INSTALL}")
        self.workspace = workspace
        path = path.resolve()
        self.module = path.stem if path.stem.isidentifier() else "Main"
        self.options: dict[str, str] = {}
        self._env: dict[str, str] = {}
        lakefiles = (folder / name for folder in path.parents for name in ("lakefile.toml", "lakefile.lean"))
        self.root = next((file.parent for file in lakefiles if file.is_file()), path.parent)
        # Run from the project, so that elan picks the release that `lean-toolchain` names.
        self._lean = str(Path(self._tool("lean", "--print-prefix").splitlines()[-1]) / "bin" / "lean")
        self.version = self._tool(self._lean, "--version")
        self._check_toolchain()
        if any(self.root.glob("lakefile.*")):
            self._ask_lake(path)
        self._programs = self._build_programs()

    def _tool(self, *command: str) -> str:
        # Not confined: elan and Lake fetch and build what the project needs, as they do for an editor.
        succeeded, output = self.workspace.run(command, self.root, confined=False)
        if not succeeded:
            raise InputError(f"`{' '.join(command[:2])}` failed: {' '.join(output.split())[-400:]}")
        return output.strip()

    def _check_toolchain(self) -> None:
        file = self.root / "lean-toolchain"
        wanted = re.search(r":v?(\d+\.\d+)\.", file.read_text(errors="replace")) if file.is_file() else None
        if wanted and f"version {wanted[1]}." not in self.version:
            raise InputError(f"{file} asks for Lean {wanted[1]}, but PATH has {self.version}; {INSTALL}")

    def _ask_lake(self, path: Path) -> None:
        setup = json.loads(
            next(line for line in self._tool("lake", "setup-file", str(path)).splitlines()[::-1] if line[:1] == "{")
        )
        self.options = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in setup["options"].items()
        }
        self._env = dict(re.findall(r"^(LEAN_PATH|(?:DY)?LD_LIBRARY_PATH)=(.*)", self._tool("lake", "env"), re.M))

    def _build_programs(self) -> Path:
        """Compile the gate and the driver, once for each release of Lean."""
        sources = {module: Path(__file__).with_name(f"{module}.lean").read_bytes() for module in (GATE, DRIVER)}
        digest = hashlib.sha256(b"".join([*sources.values(), self.version.encode()])).hexdigest()
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "abduce" / f"lean-{digest[:16]}"
        for module, source in sources.items():
            if not (main := folder / f"Run{module}.lean").exists():
                try:
                    compiled = self._compile(source, module, {}, {"LEAN_PATH": str(folder)})
                except Rejected as error:
                    message = f"abduce is tested with Lean {TESTED} and cannot drive {self.version}: {error}"
                    raise InputError(message) from None
                write_atomic(folder / compiled.name, compiled.read_bytes())
                write_atomic(main, f"import {module}\nunsafe def main : IO Unit := {module}.serve\n")
        return folder

    def compile(self, source: bytes) -> Path:
        """Compile with Lean's own front end, and return the .olean file."""
        return self._compile(source, self.module, self.options, self._env)

    def _compile(self, source: bytes, module: str, options: dict[str, str], env: dict[str, str]) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.workspace.folder))
        file = folder / f"{module}.lean"
        file.write_bytes(source)
        flags = [f"-D{name}={value}" for name, value in options.items()]
        command = [self._lean, *flags, f"--root={folder}", "-o", str(file.with_suffix(".olean")), str(file)]
        accepted, output = self.workspace.run(command, self.root, env)
        if not accepted:
            found = re.search(r":(\d+):\d+: error\S* (.*?)(?=^\S+:\d+:\d+: |\Z)", output, re.S | re.M)
            raise Rejected(" ".join((f"line {found[1]}: {found[2]}" if found else output).split())[:400])
        return file.with_suffix(".olean")

    def start(self, module: str) -> Child:
        paths = [str(self._programs), self._env.get("LEAN_PATH") or os.environ.get("LEAN_PATH")]
        env = {**self._env, "LEAN_PATH": os.pathsep.join(filter(None, paths))}
        # A test input may be out of range for `a[i]!`, and a backtrace for each such panic takes seconds in all.
        env |= {"LEAN_SYSROOT": str(Path(self._lean).parent.parent), "LEAN_BACKTRACE": "0"}
        return Child(self.workspace, [self._lean, "--run", str(self._programs / f"Run{module}.lean")], self.root, env)
