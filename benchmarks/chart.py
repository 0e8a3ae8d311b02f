"""Draws the chart of docs/performance.md.

    benchmarks/run gpu -part cg -csv cg.csv
    python3 benchmarks/chart.py cg.csv > docs/performance.svg
"""

import csv
import html
import sys

# Microseconds an iteration on the same card; docs/performance.md gives the method.
PETSC = {"laplace2d 10000": 8752, "poisson3d 256": 3275, "diffusion3d 256": 1682, "mesh3d 256": 2433,
         "laplace2d 1000": 174, "laplace2d 256": 133}
KINDS = {"laplace2d": "constant coefficients", "poisson3d": "constant coefficients",
         "diffusion3d": "variable coefficients", "mesh3d": "unstructured"}
SERIES = [("PETSc", "#9aa0a6"), ("textbook CG on cuSPARSE", "#e3a008"), ("conjure", "#1a73e8")]
LEFT, WIDTH, BAR, TOP = 170, 440, 15, 64


def label(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{html.escape(words)}</text>'


def main():
    times = {}
    with open(sys.argv[1], newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            times.setdefault(row["problem"], {})[row["format"].split(":")[0]] = float(row["microseconds"])
    parts = [label(10, 22, "Jacobi CG on one H100: microseconds an iteration (shorter is faster)", 'font-weight="bold"')]
    for x, (name, colour) in zip((LEFT, LEFT + 80, LEFT + 280), SERIES):
        parts += [f'<rect x="{x}" y="35" width="12" height="12" fill="{colour}"/>', label(x + 17, 46, name)]
    y = TOP
    for problem, measured in times.items():
        values = [PETSC[problem], measured["cuSPARSE"], measured["auto"]]
        name, side = problem.split()
        parts.append(label(10, y + 19, f"{name} {side}{'²' if name.endswith('2d') else '³'}"))
        parts.append(label(10, y + 35, KINDS[name], 'fill="#5f6368" font-size="11"'))
        for value, (series, colour) in zip(values, SERIES):
            length = WIDTH * value / max(values)
            words = f"{value:.0f}" if value >= 100 else f"{value:.1f}"
            if series == "conjure":
                words += f" ({values[0] / value:.1f} × PETSc)"
            parts += [f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR - 2}" fill="{colour}"/>',
                      label(LEFT + length + 6, y + 11, words)]
            y += BAR
        y += BAR
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{y}" font-family="sans-serif" font-size="13">')
    print('<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
