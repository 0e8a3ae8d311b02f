"""Every method and preconditioner, and `eigen`, from the command line. It runs like test_examples.py."""

import itertools
import math
import re
import unittest

from test_examples import MPIEXEC, SECONDS_KEYS, Case, parse_json, run

HELP = run("solve", "-help").stdout
METHODS, PRECONDITIONERS = (re.search(rf"{flag} (\S+)", HELP)[1].split("|") for flag in ("-ksp_type", "-pc_type"))
PRECONDITIONERS = [name for name in PRECONDITIONERS if name not in ("fieldsplit", "cpr", "ams")]  # which need several fields
EIGEN_KEYS = SECONDS_KEYS | {"rows", "nonzeros", "ranks", "solver_ranks", "space", "format", "iterations",
                             "converged", "reason", "message", "eigenvalues", "residuals"}
ON_RANKS = (None, 3) if MPIEXEC else (None,)
# The number of ranks, and of those that solve.
LAYOUTS = ((None, "auto"), (3, "all"), (3, "1")) if MPIEXEC else ((None, "auto"),)


def chain(size, diagonal, beside):
    return [[diagonal if i == j else beside if abs(i - j) == 1 else 0 for j in range(size)] for i in range(size)]


def times(rows, x):
    return [sum(a * value for a, value in zip(row, x)) for row in rows]


class QuickCase(Case):
    def ends(self, status, program, *flags, ranks=None):
        """Open MPI otherwise waits for seconds after a rank has returned a failure."""
        return super().ends(status, program, *flags, ranks=ranks,
                            env={"OMPI_MCA_odls_base_sigkill_timeout": "0", "OMP_NUM_THREADS": "1"})


class Linear(QuickCase):
    def test_ex2_with_gmres(self):
        for ranks in ON_RANKS:
            done = self.ends(0, "laplace2d", "-m 100 -n 100 -ksp_type gmres -pc_type jacobi", ranks=ranks)
            self.assertEqual(done.stdout, "Norm of error 0.00920721 iterations 719\n")

    def test_ex2_preconditioned_on_the_right(self):
        for flags in ("-ksp_type fgmres", "-ksp_type gmres -ksp_pc_side right", "-ksp_type bcgs -ksp_pc_side right"):
            self.assertIn("norm: unpreconditioned", self.ends(0, "laplace2d", flags, "-ksp_view").stdout)

    def test_every_method_with_every_preconditioner(self):
        for ranks, method, preconditioner in itertools.product(ON_RANKS, METHODS, PRECONDITIONERS):
            with self.subTest(ranks=ranks, method=method, preconditioner=preconditioner):
                report = self.report("solve", "-problem diffusion3d -n 16 -space host -ksp_type", method,
                                     "-pc_type", preconditioner, ranks=ranks)
                self.assertLessEqual(report["relative_residual"], 1e-8)

    def test_blocks_stay_whole(self):
        for ranks, preconditioner in itertools.product(ON_RANKS, ("amg", "pbjacobi")):
            with self.subTest(ranks=ranks, preconditioner=preconditioner):
                report = self.report("solve", "-problem flow3d -n 8 -ksp_type gmres -mat_block_size 5",
                                     "-solver_ranks all -pc_type", preconditioner, ranks=ranks)
                self.assertLessEqual(report["relative_residual"], 1e-8)

    def test_auto_finds_the_blocks_on_any_ranks(self):
        for ranks, solvers in LAYOUTS:
            done = self.ends(0, "solve", "-problem flow3d -n 8 -pc_type auto -ksp_view -solver_ranks", solvers, ranks=ranks)
            self.assertIn("with 5 unknowns a node", done.stdout)

    def test_ex2_takes_the_iterations_of_petsc_with_its_factorisations(self):
        for flags, line in {"-ksp_type gmres -pc_type ilu": "Norm of error 0.000156044 iterations 6\n"}.items():
            done = self.ends(0, "laplace2d", "-m 8 -n 7 -pc_factor_mat_ordering_type natural", flags)
            self.assertEqual(done.stdout, line)

    def test_stokes_takes_hardly_more_iterations_on_a_finer_grid(self):
        found = [re.search(r"(\d+) iterations, velocity at the centre (\S+)", self.ends(0, "stokes", "-pc_auto_direct false -n", n).stdout)
                 for n in ("64", "256")]
        self.assertLess(int(found[1][1]), 1.3 * int(found[0][1]))
        self.assertAlmostEqual(float(found[1][2]), -0.2052, delta=2e-4)

    def test_fields_and_a_gradient_from_files(self):
        n = 40
        ring = [[-1 if j == i else 1 if j == (i + 1) % n else 0 for j in range(n)] for i in range(n)]
        gradient = self.file("G.txt", "".join(f"{i} {j} {v}.0\n" for i, row in enumerate(ring) for j, v in enumerate(row) if v))
        places = self.vector("places.mtx", [f(2 * math.pi * k / n) for k in range(n) for f in (math.cos, math.sin)])
        a = self.file("A.txt", "".join(f"{i} {j} {v}.0\n" for i, row in enumerate(chain(n, 3, -1)) for j, v in enumerate(row) if v))
        fields = self.vector("fields.mtx", [k % 2 for k in range(n)])
        for ranks, solver_ranks in LAYOUTS:
            for flags in (("-pc_type fieldsplit -fields", fields), ("-pc_type ams -gradient", gradient, "-coordinates", places)):
                report = self.report("solve", "-solver_ranks", solver_ranks, "-f", a, *flags, ranks=ranks)
                self.assertLess(report["error_norm"], 1e-6)
        self.refused("-gradient needs -coordinates", "solve", "-f", a, "-gradient", gradient)
        self.refused("whole number", "solve", "-f", a, "-fields", self.vector("half.mtx", [0.5] * n))

    def test_several_right_hand_sides(self):
        a, answers = chain(5, 3, -1), ([1, 2, 3, 4, 5], [0, 1, 0, -1, 0])
        values = "".join(f"{value}\n" for x in answers for value in times(a, x))
        b = self.file("b.mtx", f"%%MatrixMarket matrix array real general\n5 2\n{values}")
        for ranks, solvers in LAYOUTS:
            flags = f"-solver_ranks {solvers}" if ranks else ""
            self.ends(0, "solve", "-f", self.matrix(a), "-rhs", b, "-o", self.folder / "x.mtx", flags, ranks=ranks)
            _, size, *found = (self.folder / "x.mtx").read_text().splitlines()
            self.assertEqual(size.split(), ["5", "2"])
            self.assertEqual([round(float(value), 6) for value in found], answers[0] + answers[1])
        report = self.report("solve", "-f", self.matrix(a), "-rhs", b, "-ksp_max_it 1", status=1)
        self.assertEqual((report["iterations"], report["message"][:14]), (2, "column 1 of b:"))
        self.refused("-x0 has 1 columns, but b has 2", "solve", "-f", self.matrix(a), "-rhs", b, "-x0", self.vector("x0.mtx", [0] * 5))

    @unittest.skipUnless(MPIEXEC, "built without MPI")
    def test_a_flat_vortex_decays_as_it_should(self):
        report = self.report("taylor_green", "-flat -n 24 -steps 30 -reynolds 100", ranks=3)
        self.assertAlmostEqual(math.log(0.25 / report["kinetic_energy"]) / (4 * report["time"] / 100), 1, delta=0.01)

    @unittest.skipUnless(MPIEXEC, "built without MPI")
    def test_the_projected_guess_halves_the_iterations_of_a_simulation(self):
        plain = self.report("taylor_green", "-steps 40", ranks=1)
        projected = self.report("taylor_green", "-steps 40 -ksp_guess_type fischer -solver_ranks 1", ranks=2)
        self.assertLess(2 * projected["iterations"], plain["iterations"])
        self.assertAlmostEqual(projected["kinetic_energy"], plain["kinetic_energy"], delta=1e-9)

    def test_coordinates_help_multigrid_on_a_truss(self):
        nodes = {node: k for k, node in enumerate(itertools.product(range(200), range(5)))}
        lines = [f"{i} {i} 1\n" for i in range(1, 11)]  # holds one end
        for ((x, y), k), bar in itertools.product(nodes.items(), ((1, 0), (0, 1), (1, 1), (1, -1))):
            if (other := nodes.get((x + bar[0], y + bar[1]))) is not None:
                ends = [(2 * node + axis + 1, sign * bar[axis]) for node, sign in ((k, 1), (other, -1)) for axis in (0, 1)]
                lines += [f"{i} {j} {a * b}\n" for i, a in ends for j, b in ends if a * b]
        truss = self.file("truss.mtx", "%%MatrixMarket matrix coordinate real general\n"
                          f"2000 2000 {len(lines)}\n" + "".join(lines))
        places = self.vector("places.mtx", [value for node in nodes for value in node])
        flags = ("-pc_type amg -mat_block_size 2 -solver_ranks all -f", truss, "-rhs", self.vector("b.mtx", [1] * 2000),
                 "-ksp_rtol 1e-5")
        without = self.report("solve", *flags)["iterations"]
        for ranks in ON_RANKS:
            self.assertLess(self.report("solve", *flags, "-coordinates", places, ranks=ranks)["iterations"], 0.7 * without)
        automatic = ("-pc_type auto -pc_auto_direct false -ksp_rtol 1e-5 -mat_block_size 2 -f", truss)
        self.assertIn("looks like elasticity", self.ends(0, "solve", *automatic).stderr)
        self.assertNotIn("elasticity", self.ends(0, "solve", *automatic, "-coordinates", places).stderr)
        self.refused("-mat_block_size 2 or 3", "solve", "-f", truss, "-coordinates", places)
        self.refused("have 2 elements", "solve", *flags, "-coordinates", self.vector("few.mtx", [0, 0]))

    def test_profile_adds_up_and_a_dry_run_foretells_its_peak(self):
        flags = "-problem diffusion3d -n 32 -ksp_type gmres -pc_type amg"
        report = self.report("solve", flags, "-log_view")
        for stage in ("setup", "solve"):
            seconds = [line["mean_seconds"] for line in report["profile"] if line["stage"] == stage]
            self.assertGreaterEqual(min(seconds), 0)
            self.assertLessEqual(sum(seconds), 1.05 * report[f"{stage}_seconds"])
            self.assertGreater(sum(seconds), 0.5 * report[f"{stage}_seconds"])
        self.assertAlmostEqual(self.report("solve", flags, "-dry_run")["peak_bytes"] / report["peak_bytes"], 1, delta=0.1)

    def test_a_dry_run_cuts_its_sample_between_blocks(self):
        self.ends(0, "solve", "-problem laplace2d -n 1400 -pc_type pbjacobi -mat_block_size 7 -dry_run")


class Eigen(QuickCase):
    def test_ten_smallest_of_laplace2d(self):
        waves = [2 - 2 * math.cos(i * math.pi / 21) for i in range(1, 21)]
        exact = sorted(a + b for a in waves for b in waves)[:10]
        for (ranks, solvers), preconditioner in itertools.product(LAYOUTS, ("jacobi", "amg")):
            with self.subTest(ranks=ranks, solvers=solvers, preconditioner=preconditioner):
                report = self.report("eigen", "-problem laplace2d -n 20 -eps_nev 10 -pc_type", preconditioner,
                                     "-solver_ranks", solvers, ranks=ranks)
                self.assertEqual(set(report), EIGEN_KEYS)
                self.assertEqual(len(report["eigenvalues"]), 10)
                for value, residual, wanted in zip(report["eigenvalues"], report["residuals"], exact):
                    self.assertAlmostEqual(value, wanted, delta=1e-9)
                    self.assertLessEqual(residual, 1e-6 * value)

    def test_vectors_of_a_generalised_problem(self):
        a, b = chain(20, 2, -1), chain(20, 4, 1)
        mass = self.matrix(b).rename(self.folder / "b.mtx")
        output = self.folder / "x.mtx"
        for ranks, solvers in LAYOUTS:
            with self.subTest(ranks=ranks, solvers=solvers):
                report = self.report("eigen", "-eps_nev 3 -eps_largest_real -eps_tol 1e-10 -f", self.matrix(a), "-fB", mass,
                                     "-o", output, "-solver_ranks", solvers, ranks=ranks)
                banner, size, *values = output.read_text().splitlines()
                self.assertEqual((banner, size, len(values)), ("%%MatrixMarket matrix array real general", "20 3", 60))
                for k, value in enumerate(report["eigenvalues"]):
                    cosine = math.cos((20 - k) * math.pi / 21)
                    self.assertAlmostEqual(value, (1 - cosine) / (2 + cosine), delta=1e-12)
                    x = [float(word) for word in values[20 * k:20 * k + 20]]
                    self.assertAlmostEqual(times([x], times(b, x))[0], 1, delta=1e-10)
                    self.assertLess(math.dist(times(a, x), [value * own for own in times(b, x)]), 1e-8)
                output.unlink()

    def test_target_and_guess(self):
        flags = ["-eps_nev 2 -eps_target 1.9 -f", self.matrix(chain(20, 2, -1))]
        output = self.folder / "x.mtx"
        for ranks, solvers in LAYOUTS:
            with self.subTest(ranks=ranks, solvers=solvers):
                report = self.report("eigen", *flags, "-o", output, "-solver_ranks", solvers, ranks=ranks)
                for k, value in zip((10, 11), report["eigenvalues"], strict=True):
                    self.assertAlmostEqual(value, 2 - 2 * math.cos(k * math.pi / 21), delta=1e-10)
                again = self.report("eigen", *flags, "-x0", output, "-solver_ranks", solvers, ranks=ranks)
                self.assertLess(again["iterations"], report["iterations"])

    def test_null_space_is_left_out(self):
        free = chain(20, 2, -1)
        free[0][0] = free[-1][-1] = 1
        for flags in ("-pc_type chebyshev", "-pc_type pbjacobi -mat_block_size 2", "-precision single"):
            report = self.report("eigen", "-ksp_constant_null_space -f", self.matrix(free), flags)
            self.assertAlmostEqual(report["eigenvalues"][0], 2 - 2 * math.cos(math.pi / 20), delta=1e-5)

    def test_monitor_view_and_profile_are_printed_once(self):
        for ranks, solvers in LAYOUTS:
            done = self.ends(1, "eigen", "-problem laplace2d -eps_max_it 3 -eps_monitor -ksp_view -log_view -json",
                             "-solver_ranks", solvers, ranks=ranks)
            report = parse_json(done.stdout)
            self.check_keys(report, converged=False, reason="DIVERGED_ITS", iterations=3)
            self.assertEqual(re.findall(r"(\d+) EPS Values", done.stderr), list("0123"))
            for part in ("type: lobpcg", "Peak memory", "eigen: did not converge"):
                self.assertEqual(done.stderr.count(part), 1, part)
            names = {line["name"] for line in report["profile"]}
            self.assertLessEqual({"PCSetUp", "EPSGram"}, names)
            self.assertNotIn("KSPSetUp", names)

    def test_refusals(self):
        self.refused("not symmetric", "eigen", "-problem flow3d -n 3")
        for cause, flags in {"-eps_nev": "-eps_nev 0", "has only 9": "-eps_nev 10", "-eps_tol": "-eps_tol 2",
                             "-dry_run": "-dry_run", "-ksp_rtol": "-ksp_rtol 1e-3",
                             "not offered": "-eps_largest_magnitude",
                             "either": "-eps_smallest_real -eps_largest_real"}.items():
            self.refused(cause, "eigen", "-problem laplace2d -n 3", flags)
        self.refused("2 by 2, but A has 9", "eigen", "-problem laplace2d -n 3 -fB", self.matrix(chain(2, 1, 0)))
        self.refused("not positive definite", "eigen", "-problem laplace2d -n 3 -fB", self.matrix(chain(9, 1, 2)))
        if MPIEXEC:
            done = self.ends(2, "eigen", "-problem flow3d -n 3 -solver_ranks 2", ranks=3)
            self.assertEqual(done.stderr.count("eigen: the matrix is not symmetric"), 1)

    def test_help_lists_what_each_program_reads(self):
        self.assertIn("-ksp_gmres_restart", self.ends(0, "solve", "-help").stdout)
        own = self.ends(0, "eigen", "-help").stdout
        self.assertIn("chebyshev|jacobi_sweeps|ilu|icc|sor|lu|cholesky|matched|amg", own)
        self.assertNotRegex(own, "-ksp_type|-ksp_rtol|-dry_run")


if __name__ == "__main__":
    unittest.main()
