"""Runs an OpenFOAM tutorial, or a case of yours, with its own pressure solver and with conjure. It works on copies."""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from foam_case import Case, CaseError, find_case


def difference(ours: Sequence[float], theirs: Sequence[float]) -> float | None:
    """In the 2-norm, relative to theirs. None if the two cannot be compared."""
    size = math.hypot(*theirs)
    return math.dist(ours, theirs) / size if len(ours) == len(theirs) and size > 0 else None


def compare(name: str, steps: int, ranks: int, fields: list[str], folder: Path) -> dict[str, Any]:
    meshed = Case(find_case(name), folder / "tutorial")
    print("conjure: meshing a copy", file=sys.stderr)
    meshed.mesh()
    meshed.limit(steps)
    if ranks > 1:
        meshed.decompose(ranks)
    cases = {"tutorial": meshed, "conjure": Case(meshed.folder, folder / "conjure")}
    cases["conjure"].use_conjure(fields)
    report: dict[str, Any] = {"tutorial": name, "ranks": ranks}
    for who, case in cases.items():
        print(f"conjure: running it with {'its own solver' if who == 'tutorial' else who}", file=sys.stderr)
        run = case.run()
        solves = run.solves(fields)
        if not solves:
            raise CaseError(f"the case solves for none of {', '.join(fields)}; name its fields with -fields")
        report["fields"] = sorted({solve.field for solve in solves})
        figures = {"solver": ", ".join(sorted({solve.solver for solve in solves})), "steps": run.steps, "solves": len(solves),
                   "iterations": sum(solve.iterations for solve in solves), "seconds": case.solver_seconds(fields),
                   "run_seconds": run.seconds}
        report.update({f"{who}_{key}": value for key, value in figures.items()})
    found = {field: difference(cases["conjure"].values(field), meshed.values(field)) for field in dict.fromkeys([*fields, "U"])}
    report["differences"] = {field: value for field, value in found.items() if value is not None}
    return report


def table(report: dict[str, Any]) -> str:
    lines = [f"{report['tutorial']}: {', '.join(report['fields'])} on {report['ranks']} rank{'s' if report['ranks'] > 1 else ''}",
             f"{'solver':<14}{'steps':>7}{'solves':>8}{'iterations':>12}{'seconds':>10}{'whole run':>11}"]
    for who in ("tutorial", "conjure"):
        solver, steps, solves, iterations, seconds, run = (
            report[f"{who}_{key}"] for key in ("solver", "steps", "solves", "iterations", "seconds", "run_seconds"))
        lines.append(f"{solver:<14}{steps:>7}{solves:>8}{iterations:>12}{seconds:>10.3f}{run:>11.2f}")
    lines += [f"At the end, {field} differs by {value:.1e} of its 2-norm" for field, value in report["differences"].items()]
    return "\n".join(lines)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="examples/openfoam/compare", description=__doc__, add_help=False, allow_abbrev=False)
    parser.add_argument("tutorial", help="a path like incompressible/simpleFoam/pitzDaily, or the folder of a case")
    parser.add_argument("-steps", type=positive, default=30, metavar="N", help="at most; 30")
    parser.add_argument("-ranks", type=positive, default=1, metavar="K", help="of both runs; 1")
    parser.add_argument("-fields", default="p,p_rgh,pcorr", metavar="F,F", help="that conjure solves for; %(default)s")
    parser.add_argument("-json", action="store_true", help="print one JSON object")
    parser.add_argument("-h", "-help", "--help", action="help", help="print this")
    given = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory(prefix="conjure-") as folder:
            report = compare(given.tutorial, given.steps, given.ranks, given.fields.split(","), Path(folder))
    except CaseError as error:
        print(f"conjure: {error}", file=sys.stderr)
        return 2
    print(json.dumps(report) if given.json else table(report))
    return 0


if __name__ == "__main__":
    sys.exit(main())
