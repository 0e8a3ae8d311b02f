"""The time to the answer on systems from the field, beside hypre's and AmgX's. docs/performance.md gives the method.

    benchmarks/run field [-only NAME] [-runs N] [-seed N] [-scale FACTOR] [-csv FILE]
"""

import argparse
import csv
import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MODELS = ("diffusion3d", "mesh3d", "laplace2d")
DATA = {
    "reservoir": "spe10.npz",
    "motorbike": "motorbike.npz",
    "part": "drilled_block.npz",
    "part_p2": "drilled_block.npz",
    "solid_p2": "drilled_block.npz",
}


@dataclass
class System:
    name: str
    n: int  # 0 on a given mesh, which has one size
    hypre: int | None  # milliseconds on one H100, at this size, like the next; the faster of PFMG and BoomerAMG
    amgx: int | None  # None where it fails, or was not measured

    def side(self, scale: float) -> int:
        """mesh3d comes only in powers of two."""
        n = max(1, round(self.n * scale))
        return 1 << (n.bit_length() - 1) if self.name == "mesh3d" else n


SYSTEMS = [
    System("diffusion3d", 256, 97, 330),
    System("laplace2d", 5000, 85, 395),
    System("bubbles", 200, 92, 180),
    System("channel", 200, 188, 344),
    System("reservoir", 2, 258, 214),
    System("mesh3d", 256, 392, 315),
    System("tets", 160, 184, 150),
    System("motorbike", 0, 99, 57),
    System("part", 0, None, 74),
    System("part_p2", 0, None, 100),
    System("solid_p2", 0, 217, None),
    System("beam", 64, 566, 2952),
    System("vortex", 200, 602, 546),
    System("euler", 100, 2422, 478),
]


def prepare(system: System, options: argparse.Namespace) -> list[str] | None:
    """The flags that name the system, whose files are made once; None if its data is missing."""
    n = str(system.side(options.scale))
    if system.name in MODELS:
        return ["-problem", system.name, "-n", n]
    folder = options.folder / f"{system.name}-{n}-{options.seed}"
    if not folder.exists():
        if system.name in DATA and not (Path(os.environ.get("CONJURE_TEST_DATA", "/")) / DATA[system.name]).exists():
            return None
        unfinished = folder.with_suffix(".part")
        unfinished.mkdir(parents=True, exist_ok=True)
        generator, size = ("field_problems.py", [n]) if system.n else ("mesh_problems.py", [])
        command = [sys.executable, str(Path(__file__).with_name(generator)), system.name, *size, str(unfinished), str(options.seed)]
        subprocess.run(command, check=True, stdout=sys.stderr)
        unfinished.rename(folder)
    file, coordinates = folder / f"{system.name}.petsc", folder / f"{system.name}_coordinates.petsc"
    return ["-f", str(file), "-rhs", str(file), *(["-coordinates", str(coordinates)] if coordinates.exists() else [])]


def measure(command: list[str], runs: int) -> dict[str, Any]:
    """The report of the median process."""
    reports = [json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) for _ in range(runs)]
    for report in reports:
        report["milliseconds"] = 1e3 * (report["setup_seconds"] + report["solve_seconds"])
    median: dict[str, Any] = sorted(reports, key=lambda report: report["milliseconds"])[runs // 2]
    return median


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run field", description=__doc__.splitlines()[0])
    parser.add_argument("solve", help=argparse.SUPPRESS)
    parser.add_argument("folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("-only", nargs="+", choices=[system.name for system in SYSTEMS], metavar="NAME", help="these systems alone")
    parser.add_argument("-runs", type=int, default=3, help="processes for each system, of which the median counts (3)")
    parser.add_argument("-seed", type=int, default=0, help="of the random parts (0)")
    parser.add_argument("-scale", type=float, default=1, help="of each grid's side; the peers have figures only for 1")
    parser.add_argument("-jobs", type=int, default=1, help="files to make at once, each in up to 15 GB (1)")
    parser.add_argument("-csv", type=Path, help="also write what chart.py draws, which needs a GPU and -scale 1")
    options = parser.parse_args()
    if min(options.runs, options.jobs) < 1 or options.seed < 0 or not 0 < options.scale < math.inf:
        parser.error("-runs, -jobs and -scale must be positive, and -seed not negative")
    return options


def main() -> None:
    options = parse()
    systems = [system for system in SYSTEMS if not options.only or system.name in options.only]
    with ThreadPoolExecutor(options.jobs) as pool:
        sources = list(pool.map(lambda system: prepare(system, options), systems))
    table: list[tuple[object, ...]] = [("table", "problem", "series", "value")]
    print(f"Milliseconds to 1e-8\n{'':12}{'rows':>10}{'space':>6}{'its':>5}{'set-up':>9}{'solve':>9}{'both':>9}  hypre   AmgX   lead")
    leads = []
    for system, source in zip(systems, sources, strict=True):
        if source is None:
            print(f"{system.name:12}skipped: CONJURE_TEST_DATA names no folder with {DATA[system.name]}")
            continue
        report = measure([options.solve, *source, "-json"], options.runs)
        both = report["milliseconds"]
        line = f"{system.name:12}{report['rows']:10}{report['space']:>6}{report['iterations']:5}"
        line += f"{1e3 * report['setup_seconds']:9.1f}{1e3 * report['solve_seconds']:9.1f}{both:9.1f}"
        if options.scale == 1 and report["space"] == "cuda":
            peers = {series: value for series, value in (("hypre", system.hypre), ("AmgX", system.amgx)) if value}
            leads.append(min(peers.values()) / both)
            line += f"{system.hypre or '':>7}{system.amgx or '':>7}{leads[-1]:7.2f}"
            table += [("field", system.name, series, value) for series, value in (*peers.items(), ("conjure", both))]
        print(line, flush=True)
    if leads:
        print(f"The lead on {len(leads)} systems is {math.prod(leads) ** (1 / len(leads)):.2f} in the geometric mean")
    if len(table) == 1:
        print("The peers have figures only for a GPU and -scale 1")
    elif options.csv:
        with options.csv.open("w", newline="") as file:
            csv.writer(file).writerows(table)


if __name__ == "__main__":
    try:
        main()
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"field: {error}")
