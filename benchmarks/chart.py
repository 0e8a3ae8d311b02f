"""Draws the chart of docs/performance.md.

    benchmarks/run field -csv field.csv
    benchmarks/run gpu -csv figures.csv
    python3 benchmarks/chart.py field.csv figures.csv > docs/performance.svg
"""

import csv
import html
import math
import sys

# Microseconds an iteration on the same card; docs/performance.md gives the method.
PETSC = {"laplace2d 10000": 8752, "poisson3d 256": 3275, "diffusion3d 256": 1682, "mesh3d 256": 2433,
         "laplace2d 1000": 174, "laplace2d 256": 133}
KINDS = {"laplace2d": "constant coefficients", "poisson3d": "constant coefficients",
         "diffusion3d": "variable coefficients", "mesh3d": "unstructured", "reservoir": "oil field", "channel": "stretched cells",
         "bubbles": "two fluids", "tets": "randomly numbered", "beam": "elasticity", "vortex": "nonsymmetric", "euler": "nonsymmetric",
         "motorbike": "polyhedra", "part": "linear elements", "part_p2": "quadratic elements", "solid_p2": "elasticity"}
PEERS = [("hypre", "#9aa0a6"), ("AmgX", "#e3a008"), ("conjure", "#1a73e8")]
SERIES = [("PETSc", "#9aa0a6"), ("textbook CG on cuSPARSE", "#e3a008"), ("conjure", "#1a73e8")]
LINES = [("Jacobi", "#1a73e8"), ("multigrid", "#188038")]
SMALL = 'fill="#5f6368" font-size="11"'
LEFT, WIDTH, BAR, TOP = 170, 440, 15, 64


def label(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{html.escape(words)}</text>'


def bars(title, series, groups, top):
    """Each group has a name, a remark, a value or 0 for each series and words for the last. Returns the parts and where they end."""
    parts = [label(10, top + 22, title, 'font-weight="bold"')]
    for x, (name, colour) in zip((LEFT, LEFT + 80, LEFT + 280), series):
        parts += [f'<rect x="{x}" y="{top + 35}" width="12" height="12" fill="{colour}"/>', label(x + 17, top + 46, name)]
    y = top + TOP
    for name, remark, values, verdict in groups:
        parts += [label(10, y + 19, name), label(10, y + 35, remark, SMALL)]
        for value, (own, colour) in zip(values, series):
            if not value:
                continue
            length = WIDTH * value / max(values)
            words = (f"{value:.0f}" if value >= 20 else f"{value:.1f}") + (f" ({verdict})" if own == "conjure" else "")
            inside = length > WIDTH - 80 and own == "conjure"
            parts += [f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR - 2}" fill="{colour}"/>',
                      label(LEFT + length + (-6 if inside else 6), y + 11, words, 'fill="white" text-anchor="end"' if inside else "")]
            y += BAR
        y += BAR
    return parts, y


def field_bars(times):
    groups = [(name, KINDS[name], [own.get(series, 0) for series, _ in PEERS],
               f"{min(value for series, value in own.items() if series != 'conjure') / own['conjure']:.1f} × the faster") for name, own in times.items()]
    return bars("Time to the answer on one H100, set-up included: milliseconds (shorter is faster)", PEERS, groups, 0)


def iteration_bars(times, top):
    groups = []
    for problem, own in times.items():
        name, side = problem.split()
        groups.append((f"{name} {side}{'²' if name.endswith('2d') else '³'}", KINDS[name],
                       [PETSC[problem], own["cuSPARSE"], own["auto"]], f"{PETSC[problem] / own['auto']:.1f} × PETSc"))
    return bars("Jacobi CG on one H100: microseconds an iteration", SERIES, groups, top)


def answer_lines(tables, top):
    """A panel for each problem, on logarithmic axes: 10³ to 10⁸ rows, and 0.1 ms to 100 s."""
    parts = [label(10, top + 12, "Time to the answer against the rows", 'font-weight="bold"')]
    for x, (name, colour) in zip((LEFT, LEFT + 80), LINES):
        parts += [f'<rect x="{x}" y="{top + 25}" width="12" height="12" fill="{colour}"/>', label(x + 17, top + 36, name)]
    bottom = top + 245
    for left, (problem, sizes) in zip(range(65, 680, 205), tables.items()):
        def place(rows, milliseconds, left=left):
            return left + 36 * (math.log10(rows) - 3), bottom - 30 * (math.log10(milliseconds) + 1)
        parts.append(label(left, top + 58, problem))
        for power, words in enumerate(("0.1 ms", "1 ms", "10 ms", "0.1 s", "1 s", "10 s", "100 s")):
            parts.append(f'<path d="M{left} {bottom - 30 * power}h180" stroke="#dadce0"/>')
            if left == 65:
                parts.append(label(left - 6, bottom - 30 * power + 4, words, SMALL + ' text-anchor="end"'))
        for power, exponent in enumerate("³⁴⁵⁶⁷⁸"):
            parts.append(label(left + 36 * power, bottom + 16, "10" + exponent, SMALL + ' text-anchor="middle"'))
        for name, colour in LINES:
            points = " ".join("{:.0f},{:.0f}".format(*place(int(rows), own[name])) for rows, own in sizes.items())
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
    return parts, bottom + 28


def main():
    tables = {}
    for name in sys.argv[1:]:
        with open(name, newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                of_problem = tables.setdefault(row["table"], {}).setdefault(row["problem"], {})
                of_problem[row["series"].split(":")[0]] = float(row["value"])
    field, bottom = field_bars(tables.pop("field"))
    iterations, bottom = iteration_bars(tables.pop("cg"), bottom)
    lines, height = answer_lines(tables, bottom)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{height}" font-family="sans-serif" font-size="13">')
    print('<rect width="100%" height="100%" fill="white"/>', *field, *iterations, *lines, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
