"""An OpenFOAM case in a folder of its own: meshing it, running it, and reading what the run has left."""

import array
import dataclasses
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

Dictionary = dict[str, "str | Dictionary"]


class CaseError(Exception):
    """The message names the cause."""


def parse(text: str) -> Dictionary:
    """A dictionary without macros. A key that is a pattern keeps its quotes."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", " ", text, flags=re.S)
    tokens = iter(re.findall(r'"[^"]*"|[{};]|[^\s{};"]+', text))

    def block(rest: Iterator[str]) -> Dictionary:
        entries: Dictionary = {}
        words: list[str] = []
        for token in rest:
            if token == "}":
                break
            if token not in ("{", ";"):
                words.append(token)
            elif words:
                entries[words[0]] = block(rest) if token == "{" else " ".join(words[1:])
                words = []
        return entries

    return block(tokens)


def written(entries: Dictionary) -> str:
    return " ".join(f"{key} {value};" if isinstance(value, str) else f"{key} {{ {written(value)} }}" for key, value in entries.items())


def blocks(entries: "str | Dictionary") -> dict[str, Dictionary]:
    return {} if isinstance(entries, str) else {key: value for key, value in entries.items() if not isinstance(value, str)}


@dataclasses.dataclass
class Solve:
    """One of the lines that a solver prints."""

    solver: str
    field: str
    initial: float
    final: float
    iterations: int


@dataclasses.dataclass
class Run:
    log: str
    seconds: float

    @property
    def steps(self) -> int:
        return len(re.findall(r"^Time = ", self.log, re.M))

    def solves(self, fields: Iterable[str]) -> list[Solve]:
        line = rf"^(\w+):  Solving for ({names_of(fields)}), Initial residual = (\S+), Final residual = (\S+), No Iterations \(?(\d+)"
        return [Solve(s, f, float(a), float(b), int(n)) for s, f, a, b, n in re.findall(line, self.log, re.M)]


def names_of(fields: Iterable[str]) -> str:
    """A pattern for them and their components."""
    return f"(?:{'|'.join(map(re.escape, fields))})[xyz]{{0,2}}"


class Case:
    def __init__(self, source: Path, folder: Path) -> None:
        """Copies it."""
        self.folder = Path(shutil.copytree(source, folder))

    def call(self, *command: str) -> str:
        done = subprocess.run(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              env={**os.environ, "PWD": str(self.folder)}, text=True, errors="replace", check=False)
        if done.returncode != 0:
            raise CaseError(f"{shlex.join(command)} failed:\n" + "\n".join(done.stdout.splitlines()[-25:]))
        return done.stdout

    def read(self, file: str) -> Dictionary:
        return parse(self.call("foamDictionary", "-expand", "-precision", "17", file))

    def append(self, file: str, text: str) -> None:
        """OpenFOAM merges it with what is there."""
        with (self.folder / file).open("a") as out:
            out.write(f"\n{text}\n")

    def mesh(self) -> None:
        """Does what its scripts do before they start the application, on one rank. A case that has a mesh stays as it is."""
        self.append("system/controlDict", "#remove functions")
        if not (self.folder / "constant/polyMesh").exists():
            if (self.folder / "Allrun").exists():
                self._run_scripts()
            else:
                self.call("blockMesh")
        if not (self.folder / "constant/polyMesh").exists():
            raise CaseError("the case's Allrun has left no mesh in constant/polyMesh; mesh it, and give its folder")
        if not (self.folder / "0").exists() and (self.folder / "0.orig").exists():
            shutil.copytree(self.folder / "0.orig", self.folder / "0")

    def decompose(self, ranks: int, method: str = "method scotch;") -> None:
        header = "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }"
        (self.folder / "system/decomposeParDict").write_text(f"{header}\nnumberOfSubdomains {ranks}; {method}\n")
        self.call("decomposePar", "-force")

    def limit(self, steps: int) -> None:
        """The run then writes its fields and its profile once, at its end."""
        self.append("system/controlDict", f"stopAt nextWrite; writeControl timeStep; writeInterval {steps}; endTime 1e30; "
                    "writeFormat binary; writeCompression off; writePrecision 12; runTimeModifiable false; profiling { active true; }")

    def controls(self, field: str) -> Dictionary | None:
        """Its entry in fvSolution, where a name comes before the last pattern that matches."""
        solvers = blocks(self.read("system/fvSolution").get("solvers", {}))
        matching = [entry for key, entry in solvers.items() if key.startswith('"') and re.fullmatch(key.strip('"'), field)]
        return solvers.get(field, matching[-1] if matching else None)

    def use_conjure(self, fields: Iterable[str], more: str = "") -> None:
        """These two lines are all that it takes."""
        self.append("system/controlDict", f"libs ({str(self.read('system/controlDict').get('libs', '')).strip('() ')} conjureFoam);")
        found = {name: self.controls(name) for field in fields for name in (field, field + "Final")}
        for name, controls in found.items():
            if controls is not None:
                self.append("system/fvSolution", f"solvers {{ {name} {{ {written({**controls, 'solver': 'conjure'})} {more} }} }}")

    def run(self) -> Run:
        ranks = len(self._parts())
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, self._application(), *(["-parallel"] if launcher else [])]
        start = time.perf_counter()
        log = self.call(*command)
        return Run(log, time.perf_counter() - start)

    def solver_seconds(self, fields: Iterable[str]) -> float:
        """By OpenFOAM's profile of the first rank: the whole lives of these fields' solver objects."""
        profile = blocks(parse((self._last_time(self._parts()[0]) / "uniform/profiling").read_text())["profiling"]).values()
        ours = [line for line in profile if re.fullmatch(rf'"lduMatrix::solver\.{names_of(fields)}"', str(line["description"]))]
        return sum(float(str(line["totalTime"])) for line in ours)

    def values(self, field: str) -> "array.array[float]":
        """In the cells, at the end of the run. They are empty if it has written none."""
        values = array.array("d")
        for file in (self._last_time(part) / field for part in self._parts()):
            data = file.read_bytes() if file.exists() else b""
            if start := re.search(rb"internalField\s+nonuniform List<(scalar|vector)>\s+(\d+)\s*\(", data):
                values.frombytes(data[start.end():][:8 * int(start[2]) * (3 if start[1] == b"vector" else 1)])
        return values

    def _application(self) -> str:
        return str(self.read("system/controlDict")["application"])

    def _parts(self) -> list[Path]:
        return sorted(self.folder.glob("processor[0-9]*")) or [self.folder]

    @staticmethod
    def _last_time(part: Path) -> Path:
        return max((each for each in part.iterdir() if re.fullmatch(r"[0-9.e+-]+", each.name)), key=lambda each: float(each.name))

    def _run_scripts(self) -> None:
        in_serial = f"""
export FOAM_TUTORIALS={shlex.quote(str(tutorials()))}
runParallel() {{ runApplication "$@"; }}
decomposePar() {{ :; }}
restore0Dir() {{ mkdir -p 0 && cp -r 0.orig/. 0; }}
{self._application()}() {{ exit 0; }}
"""
        for script in self.folder.glob("All*"):
            script.write_text(re.sub(r"^\..*/RunFunctions.*$", lambda line: line[0] + in_serial, script.read_text(), flags=re.M))
            script.chmod(0o755)
        self.call("./Allrun")


def tutorials() -> Path:
    return Path(os.environ.get("FOAM_TUTORIALS") or Path(os.environ["WM_PROJECT_DIR"]) / "tutorials")


def find_case(name: str) -> Path:
    """A folder, or one below the tutorials. Some of those keep their case in another of the same name."""
    for folder in (Path(name), tutorials() / name, tutorials() / name / Path(name).name):
        if (folder / "system/controlDict").exists():
            return folder
    raise CaseError(f"{name} is no case, neither here nor in {tutorials()}; give a path like incompressible/simpleFoam/pitzDaily")
