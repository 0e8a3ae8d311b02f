"""The stiffest bridge for a load that may stand in several places: SIMP with the optimality criteria.

Each step gives the solver new values, and solves all load cases at once, from the last step's displacements.

    pip install . matplotlib
    python examples/topology.py [-height 60] [-steps 80] [-o topology.png]
"""

import argparse
from typing import Any

import conjure
import numpy as np
import scipy.sparse as sp
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

LOAD_CASES = 7
VOLUME = 0.35  # the share of the box that is material
VOID = 1e-4  # its stiffness
PENALTY = 4  # the power that makes half-dense material a bad bargain
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def element_stiffness(poisson: float = 0.3) -> Any:
    """Of a unit square in plane stress, by Gauss's rule."""
    elasticity = np.array([[1, poisson, 0], [poisson, 1, 0], [0, 0, (1 - poisson) / 2]]) / (1 - poisson**2)
    signs, total = 2 * CORNERS - 1, np.zeros((8, 8))
    for point in signs / np.sqrt(3):
        dx, dy = (signs * (1 + signs * point)[:, ::-1] / 2).T
        strain = np.array([np.c_[dx, 0 * dx].ravel(), np.c_[0 * dy, dy].ravel(), np.c_[dy, dx].ravel()])
        total += strain.T @ elasticity @ strain / 4
    return total


def next_design(design: Any, gain: Any) -> Any:
    """Moves material to where it gains most, and keeps its volume."""
    low, high = 0.0, float(gain.max())
    for _ in range(60):
        price = (low + high) / 2
        moved = np.clip(design * (gain / price) ** 0.4, design - 0.2, design + 0.2).clip(1e-3, 1)
        low, high = (price, high) if moved.mean() > VOLUME else (low, price)
    return moved


def optimise(height: int, steps: int) -> Any:
    width, unit = 3 * height, element_stiffness()
    nodes = np.arange((width + 1) * (height + 1)).reshape(width + 1, -1)
    coordinates = np.argwhere(nodes >= 0)
    corners = np.stack([nodes[x : width + x, y : height + y].ravel() for x, y in CORNERS], 1)
    unknowns = (2 * corners[:, :, None] + [0, 1]).reshape(-1, 8)
    held = (2 * nodes[[0, 1, -2, -1], 0, None] + [0, 1]).ravel()  # by stiff springs
    rows, columns = np.r_[unknowns.repeat(8, 1).ravel(), held], np.r_[np.tile(unknowns, 8).ravel(), held]
    loads = np.zeros((2 * nodes.size, LOAD_CASES))
    loads[2 * nodes[np.arange(1, LOAD_CASES + 1) * width // (LOAD_CASES + 1), 0] + 1, np.arange(LOAD_CASES)] = -1

    def values(density: Any) -> Any:
        return np.r_[np.outer(VOID + density**PENALTY, unit).ravel(), np.full(len(held), 100.0)]

    def smoothed(field: Any) -> Any:
        return gaussian_filter(field.reshape(width, height), max(0.8, height / 66)).ravel()

    design, u = np.full(width * height, VOLUME), None
    solver = conjure.Solver(sp.coo_array((values(design), (rows, columns))), coordinates=coordinates, ksp_rtol=1e-5)
    for step in range(steps):
        solver.update_values(values(design))
        u, result = solver.solve(loads, u)
        print(f"step {step}: compliance {np.sum(loads * u):.2f}, {result}")
        energy = np.einsum("eik,eik->e", u[unknowns], unit @ u[unknowns])
        design = next_design(design, (smoothed(design**PENALTY * energy) / design).clip(1e-30))
    return design.reshape(width, height)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-height", type=int, default=60, help="in elements; the span is three times that")
    parser.add_argument("-steps", type=int, default=80)
    parser.add_argument("-o", default="topology.png", help="the picture")
    options = parser.parse_args()
    if options.height < 4 or options.steps < 1:
        parser.error("-height must be at least 4, and -steps positive")
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.imshow(optimise(options.height, options.steps).T, origin="lower", cmap="gray_r", vmin=0, vmax=1)
    axes.set(title=f"A bridge for {LOAD_CASES} load cases", xticks=[], yticks=[])
    figure.savefig(options.o, dpi=120)
    print(f"The picture is in {options.o}")


if __name__ == "__main__":
    main()
