"""Runs PETSc's own tutorials, unchanged, with each of the plug-in's two flags.

    test_tutorials.py SOURCES PLUGIN MPICC MPIEXEC

SOURCES is PETSc's folder `src`, which the project does not carry.
"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCES, PLUGIN, MPICC, MPIEXEC = sys.argv[1:5]
CASES = [
    ("ksp/ksp", "ex56", "-ne 7 -two_solves", 2),
    ("ksp/ksp", "ex71", "", 3),
    ("snes", "ex5", "-da_refine 3 -snes_mf_operator", 1),
    ("snes", "ex5", "-da_refine 3 -snes_lag_preconditioner 2", 2),
    ("snes", "ex19", "-da_refine 2 -lidvelocity 100 -grashof 1e3", 2),
    ("snes", "ex30", "-ni 30 -nj 30", 1),
    ("snes", "ex48", "", 2),
    ("ts", "ex3", "-nox -ts_type beuler", 1),
    ("ts", "ex25", "", 1),
]


def output(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300, check=False)
    if done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}")
    return done.stdout


class Tutorials(unittest.TestCase):
    def test_every_solve_converges(self):
        flags = output("pkg-config", "--cflags", "--libs", "PETSc").split()
        with tempfile.TemporaryDirectory() as folder:
            for part, name, arguments, ranks in CASES:
                program = Path(folder) / name
                output(MPICC, "-w", Path(SOURCES) / part / "tutorials" / f"{name}.c", "-o", program, *flags, "-lm")
                for flag in ("-ksp_type", "-pc_type"):
                    with self.subTest(name=name, arguments=arguments, flag=flag):
                        shown = output(MPIEXEC, "-n", str(ranks), program, *arguments.split(), "-dll_append", PLUGIN, flag, "conjure",
                                       "-ksp_converged_reason", "-snes_converged_reason", "-ksp_view")
                        self.assertIn("type: conjure", shown)
                        self.assertIn("Linear solve converged", shown)
                        self.assertEqual(re.findall(r".*did not converge.*", shown), [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
