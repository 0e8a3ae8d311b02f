"""Runs the examples as a user would. A GPU is used if there is one.

EXAMPLES names the folder of built programs, and MPIEXEC the launcher, which is empty without MPI.
"""

import gzip
import json
import math
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

EXAMPLES = Path(os.environ["EXAMPLES"])
MPIEXEC = os.environ.get("MPIEXEC", "")
PROGRAMS = ("solve", "laplace2d", "poisson3d", "spmv")
FORMATS = ("csr", "dia", "ell")
JACOBI_CG = "-ksp_type cg -pc_type jacobi"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}

TRIDIAGONAL = [[2, -1, 0], [-1, 2, -1], [0, -1, 2]]
SECONDS_KEYS = {"assembly_seconds", "setup_seconds", "solve_seconds"}
SPMV_KEYS = {"rows", "nonzeros", "ranks", "solver_ranks", "space", "format", "iterations"} | SECONDS_KEYS
SOLVE_KEYS = SPMV_KEYS | {"converged", "reason", "message", "relative_residual", "inconsistency", "error_norm", "solve_bytes"}
PRODUCT_KEYS = {"product_seconds", "pack_seconds", "transfer_seconds", "wait_seconds"}


def run(program, *flags, env=None, ranks=None):
    """Starts every program of these tests. A string is split into words; a Path is one word."""
    words = [word for flag in flags for word in (flag.split() if isinstance(flag, str) else [str(flag)])]
    launcher = [MPIEXEC, "-n", str(ranks)] if ranks else []
    with subprocess.Popen([*launcher, EXAMPLES / program, *words], env={**os.environ, **(env or {})}, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            out, err = process.communicate(timeout=120 if ranks else 300)
        except subprocess.TimeoutExpired:
            process.terminate()  # a launcher that is killed would leave its ranks behind
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def parse_json(text):
    """One value and nothing else, without the NaN and Infinity that Python would accept."""
    def refuse(word):
        raise ValueError(f"{word} is not JSON")
    return json.loads(text, parse_constant=refuse)


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def file(self, name, text):
        path = self.folder / name
        path.write_text(text)
        return path

    def matrix(self, rows):
        entries = [f"{i} {j} {a!r}\n" for i, row in enumerate(rows, 1) for j, a in enumerate(row, 1) if a]
        size = f"{len(rows)} {len(rows[0])} {len(entries)}\n"
        return self.file("the matrix.mtx", "%%MatrixMarket matrix coordinate real general\n" + size + "".join(entries))

    def vector(self, name, values):
        lines = "".join(f"{value!r}\n" for value in values)
        return self.file(name, f"%%MatrixMarket matrix array real general\n{len(values)} 1\n{lines}")

    def check_vector(self, path, expected, delta):
        banner, size, *values = path.read_text().splitlines()
        self.assertEqual(banner, "%%MatrixMarket matrix array real general")
        self.assertEqual(size.split(), [str(len(expected)), "1"])
        self.assertEqual(len(values), len(expected))
        for value, wanted in zip(values, expected):
            self.assertAlmostEqual(float(value), wanted, delta=delta)

    def check_keys(self, report, **expected):
        self.assertEqual({key: report[key] for key in expected}, expected)

    def ends(self, status, program, *flags, **how):
        done = run(program, *flags, **how)
        self.assertEqual(done.returncode, status, f"{done.args}\n{done.stdout}{done.stderr}")
        return done

    def report(self, program, *flags, status=0, **how):
        return parse_json(self.ends(status, program, *flags, "-json", **how).stdout)

    def refused(self, cause, program, *flags, **how):
        done = self.ends(2, program, *flags, **how)
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, rf"\A{program}: [^\n]+\n\Z")
        self.assertRegex(done.stderr, cause)


class OtherFormats(Case):
    def test_each_gives_the_answer_of_matrix_market(self):
        entries = "1 1 0\n1 2 2\n2 1 4\n2 2 1\n"
        system = self.file("system", "%%MatrixMarket matrix coordinate real general\n%%AMGX rhs\n2 2 4\n" + entries + "4\n6\n")
        (self.folder / "A.gz").write_bytes(gzip.compress(entries.encode()))
        self.file("IJ.00000", "0 0 0 0\n0 1 2.0\n")
        self.file("IJ.00001", "1 1 1 1\n1 0 4.0\n1 1 1.0\n")
        b = self.file("b.csv", "load\r\n4\r\n6\r\n")
        for flags in (["-f", system], ["-f", self.folder / "A.gz", "-rhs", b], ["-f", self.folder / "IJ", "-rhs", system]):
            for ranks in (None, 2) if MPIEXEC else (None,):
                self.ends(0, "solve", *flags, "-o", self.folder / "x", ranks=ranks)
                self.check_vector(self.folder / "x", [1, 2], 1e-12)


class PetscLines(Case):
    """The expected values are PETSc's, with -ksp_type cg -pc_type jacobi."""

    def test_ex2_closing_lines(self):
        for grid, line in {"": "Norm of error 1.6744e-05 iterations 13",
                           "-m 20 -n 20": "Norm of error 9.05402e-05 iterations 29",
                           "-m 100 -n 100": "Norm of error 5.70785e-05 iterations 160",
                           "-m 300 -n 200": "Norm of error 8.42258e-05 iterations 508"}.items():
            for choice in ("", "-space host", *(f"-mat_type {name}" for name in FORMATS)):
                with self.subTest(grid=grid, choice=choice):
                    self.assertEqual(self.ends(0, "laplace2d", JACOBI_CG, grid, choice).stdout, line + "\n")

    def test_ex2_monitor_and_reason(self):
        *monitor, reason, closing = self.ends(0, "laplace2d", JACOBI_CG, "-ksp_monitor -ksp_converged_reason").stdout.splitlines()
        self.assertEqual(len(monitor), 14)
        for iteration, line in enumerate(monitor):
            self.assertRegex(line, rf"^{iteration:3} KSP Residual norm \d\.\d{{12}}e[-+]\d\d$")
        self.assertEqual(monitor[0], "  0 KSP Residual norm 1.541103500742e+00")
        self.assertEqual(monitor[13], " 13 KSP Residual norm 1.654610638463e-05")
        self.assertEqual(reason, "  Linear solve converged due to CONVERGED_RTOL iterations 13")
        self.assertEqual(closing, "Norm of error 1.6744e-05 iterations 13")

    def test_reason_of_a_failure(self):
        lines = self.ends(1, "laplace2d", JACOBI_CG, "-ksp_max_it 3 -ksp_converged_reason").stdout.splitlines()
        self.assertEqual(lines[0], "  Linear solve did not converge due to DIVERGED_ITS iterations 3")

    def test_options_left(self):
        lines = self.ends(0, "laplace2d", "-foo 3 -m 8 -options_left").stdout.splitlines()
        self.assertEqual(lines[:-1], ["Option left: name:-foo value: 3 source: command line"])

    def test_bench_kspsolve(self):
        out = self.ends(0, "poisson3d", JACOBI_CG, "-n 20 -ksp_rtol 1e-5 -ksp_norm_type preconditioned").stdout
        self.assertRegex(out, r"DoFs: +8000\nNonzeros: +195112\nError norm: +1\.287e-04\nKSP iters: +23\n")


class Json(Case):
    def test_keys_and_values(self):
        report = self.report("solve", JACOBI_CG, "-problem diffusion3d -n 32 -space host")
        self.assertEqual(set(report), SOLVE_KEYS)
        self.check_keys(report, rows=32768, nonzeros=223232, ranks=1, solver_ranks=1, space="host", format="dia",
                        reason="CONVERGED_RTOL", message="", iterations=138)
        self.assertIs(report["converged"], True)
        self.assertTrue(0 < report["relative_residual"] <= 1e-8, report)
        self.assertTrue(0 < report["error_norm"] < 1e-4, report)
        self.assertGreater(report["solve_bytes"], 2 * 8 * 32768)
        for key in SECONDS_KEYS:
            self.assertGreaterEqual(report[key], 0)

    def test_petsc_errors_after_20_iterations(self):
        for problem, nonzeros, error in (("laplace2d -n 100", 49600, 7.983709e+01),
                                         ("poisson3d -n 32", 830584, 3.132425e+00),
                                         ("diffusion3d -n 32", 223232, 7.051138e+01),
                                         ("mesh3d -n 32", 496044, 1.108140e+01)):
            with self.subTest(problem):
                report = self.report("solve", JACOBI_CG, "-problem", problem, "-ksp_max_it 20", status=1)
                self.check_keys(report, nonzeros=nonzeros, converged=False, reason="DIVERGED_ITS", iterations=20)
                self.assertAlmostEqual(report["error_norm"] / error, 1, delta=1e-6)

    def test_other_output_goes_to_standard_error(self):
        chatter = "-json -ksp_monitor -ksp_view -ksp_converged_reason -options_left -foo 3"
        for program, flags in (("solve", "-problem mesh3d -n 4"), ("laplace2d", ""), ("poisson3d", "-n 6")):
            with self.subTest(program):
                done = self.ends(0, program, flags, chatter)
                report = parse_json(done.stdout)
                self.assertEqual(set(report), SOLVE_KEYS)
                self.assertEqual(done.stderr.count("KSP Residual norm"), report["iterations"] + 1)
                for part in ("Linear solve converged", "KSP Object:", "Mat Object:", "Option left:"):
                    self.assertIn(part, done.stderr)

    def test_spmv(self):
        done = self.ends(0, "spmv", "-problem flow3d -n 3 -its 7 -json -ksp_view")
        report = parse_json(done.stdout)
        self.assertEqual(set(report), SPMV_KEYS)
        self.check_keys(report, rows=135, nonzeros=25 * 7**3, iterations=7)
        self.assertIn("Mat Object:", done.stderr)

    def test_format_and_precision(self):
        for name in FORMATS:
            with self.subTest(name):
                double, single = (self.report("solve", "-problem diffusion3d -n 8 -mat_type", name, "-precision", precision)
                                  for precision in ("double", "single"))
                self.assertEqual((double["format"], single["format"]), (name, name))
                self.assertTrue(double["relative_residual"] <= 1e-8 < single["relative_residual"] <= 1e-5)
                self.assertLess(single["solve_bytes"], double["solve_bytes"])


class Files(Case):
    def test_answer_is_written_and_serves_as_a_guess(self):
        system = ("-f", self.matrix(TRIDIAGONAL), "-rhs", self.vector("b.mtx", [1 / 3, 0, 0]), JACOBI_CG)
        x, again = self.folder / "x.mtx", self.folder / "again.mtx"
        self.check_keys(self.report("solve", *system, "-o", x), iterations=3, error_norm=None)
        self.check_vector(x, [1 / 4, 1 / 6, 1 / 12], 1e-15)
        self.check_keys(self.report("solve", *system, "-x0", x, "-o", again), converged=True, iterations=0)
        self.assertEqual(again.read_text(), x.read_text())
        self.check_keys(self.report("solve", *system, "-x0", x, "-ksp_initial_guess_nonzero false"), iterations=3)

    def test_residual_describes_the_written_iterate(self):
        b, path = [1, 2, 4], self.folder / "x.mtx"
        report = self.report("solve", "-f", self.matrix(TRIDIAGONAL), "-rhs", self.vector("b.mtx", b), "-o", path,
                             JACOBI_CG, "-ksp_max_it 1", status=1)
        x = [float(line) for line in path.read_text().splitlines()[2:]]
        product = [sum(a * xj for a, xj in zip(row, x)) for row in TRIDIAGONAL]
        self.assertAlmostEqual(report["relative_residual"], math.dist(b, product) / math.hypot(*b), delta=1e-14)

    def test_default_right_hand_side(self):
        x = self.folder / "x.mtx"
        out = self.ends(0, "solve", "-f", self.matrix(TRIDIAGONAL), "-o", x).stdout
        self.assertRegex(out, r"\A3 rows, 7 nonzeros, as \w+ on \w+\nConverged \(CONVERGED_\w+\) in [12] iterations")
        self.check_vector(x, [1, 1, 1], 1e-14)

    def test_null_space_gives_the_least_squares_solution(self):
        system = ("-f", self.matrix([[1, -1], [-1, 1]]), "-rhs", self.vector("b.mtx", [1, 0]))
        self.assertRegex(self.report("solve", *system, status=1)["message"], "b is inconsistent.*-ksp_constant_null_space")
        x = self.folder / "x.mtx"
        self.assertIn("without the share 0.707", self.ends(0, "solve", *system, "-ksp_constant_null_space -o", x).stdout)
        self.assertAlmostEqual(self.report("solve", *system, "-ksp_constant_null_space")["inconsistency"], math.sqrt(0.5))
        self.check_vector(x, [0.25, -0.25], 1e-14)

    def test_spmv_writes_row_sums(self):
        a = self.matrix([[1, 0, 0.5], [0, -3, 0]])
        for name in FORMATS:
            with self.subTest(name):
                y = self.folder / f"{name}.mtx"
                out = self.ends(0, "spmv", "-f", a, "-its 2 -mat_type", name, "-o", y).stdout
                self.assertRegex(out, rf"\A2 rows, 3 nonzeros, as {name} on \w+\n2 products")
                self.check_vector(y, [1.5, -3], 0)


class Failures(Case):
    def test_cause_is_on_standard_error(self):
        for cause, flags in (("iteration limit", "-problem laplace2d -n 8 -ksp_max_it 2"),
                             ("not symmetric", "-problem flow3d -n 3 -ksp_max_it 5"),
                             ("stagnated", "-problem diffusion3d -n 8 -precision single -ksp_rtol 1e-12")):
            with self.subTest(cause):
                done = self.ends(1, "solve", JACOBI_CG, flags, "-space host")
                self.assertIn("Did not converge (DIVERGED_", done.stdout)
                self.assertRegex(done.stderr, rf"\Asolve: did not converge: .*{cause}.*\n\Z")

    def test_bad_flags(self):
        for cause, program, flags in (("give either -f", "solve", ""),
                                      ("give either -f", "solve", "-f a.mtx -problem laplace2d"),
                                      ("-f needs a value", "solve", "-f"),
                                      ("laplace2d, poisson3d, diffusion3d, mesh3d, flow3d", "solve", "-problem heat"),
                                      ("power of two", "solve", "-problem mesh3d -n 12"),
                                      ("-n must be at least 2", "poisson3d", "-n 1"),
                                      ("-m must be at least 1", "laplace2d", "-m -4"),
                                      ("-n needs a whole number", "laplace2d", "-n 2.5"),
                                      ("-ksp_rtol needs a number", "laplace2d", "-ksp_rtol tight"),
                                      ("-ksp_max_it must be at least 0", "laplace2d", "-ksp_max_it -1 -json"),
                                      ("auto, csr, dia, bsr, ell", "laplace2d", "-mat_type dense"),
                                      ("-ksp_type .*valid values are auto, cg, pipecg", "laplace2d", "-ksp_type magic"),
                                      ("-pc_type .*valid values are auto, jacobi", "laplace2d", "-pc_type magic"),
                                      ("auto, host, cuda", "laplace2d", "-space moon"),
                                      ("double, single", "laplace2d", "-precision half"),
                                      ("'stray' belongs to no flag", "laplace2d", "stray"),
                                      ("not in the matrix's null space", "laplace2d", "-ksp_constant_null_space"),
                                      ("-its must be at least 1", "spmv", "-problem laplace2d -its 0")):
            with self.subTest(program=program, flags=flags):
                self.refused(cause, program, flags)

    def test_bad_matrix_files(self):
        self.refused("absent.mtx", "solve", "-f", self.folder / "absent.mtx")
        self.refused("empty.mtx", "solve", "-f", self.file("empty.mtx", ""))
        self.refused("square", "solve", "-f", self.matrix([[1, 2, 3], [4, 5, 6]]))
        for entry in ("3 1 1", "2 2 nan", "2 2 one"):
            with self.subTest(entry):
                text = f"%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n{entry}\n"
                self.refused("bad.mtx: line 4", "solve", "-f", self.file("bad.mtx", text))

    def test_bad_vector_files(self):
        a = self.matrix(TRIDIAGONAL)
        for flag in ("-rhs", "-x0"):
            with self.subTest(flag):
                self.refused("v.mtx has 2 elements.* 3 rows", "solve", "-f", a, flag, self.vector("v.mtx", [1, 2]))
                self.refused("v.mtx: line 4", "solve", "-f", a, flag, self.vector("v.mtx", [1, math.inf, 3]))
        self.refused("x.mtx", "solve", "-f", a, "-o", self.folder / "absent" / "x.mtx")

    def test_bad_input_leaves_the_output_file_alone(self):
        x = self.file("x.mtx", "precious")
        self.refused("elements", "solve", "-f", self.matrix(TRIDIAGONAL), "-rhs", self.vector("b.mtx", [1]), "-o", x)
        self.assertEqual(x.read_text(), "precious")

    def test_an_output_replaces_no_input(self):
        a, b, x = self.matrix(TRIDIAGONAL), self.vector("b.mtx", [1, 0, 0]), self.vector("x.mtx", [0, 0, 0])
        link, hard, new = self.folder / "link", self.folder / "hard", self.folder / "new"
        link.symlink_to(a)
        hard.hardlink_to(b)
        before = [path.read_text() for path in (a, b, x)]
        for other, flags in (("-f", ["-o", a]), ("-f", ["-o", link]), ("-rhs", ["-ksp_history", hard]), ("-x0", ["-ksp_history", x]),
                             ("-o", ["-o", new, "-ksp_history", self.folder / ".." / self.folder.name / "new"])):
            with self.subTest(flags):
                self.refused(f"would replace the file of {other} ", "solve", "-f", a, "-rhs", b, "-x0", x, *flags)
        self.assertEqual([path.read_text() for path in (a, b, x)], before)
        self.assertFalse(new.exists())
        self.ends(0, "solve", "-f", a, "-rhs", b, "-x0", x, "-o", x)
        self.check_vector(x, [0.75, 0.5, 0.25], 1e-8)

    def test_b_that_single_precision_loses(self):
        self.refused("b.mtx: all of the vector underflows", "solve", "-precision single -f", self.matrix(TRIDIAGONAL),
                     "-rhs", self.vector("b.mtx", [1e-50] * 3))

    def test_too_large(self):
        """These would fill any memory if they were tried before they were refused."""
        for program, flags in (("laplace2d", "-m 65536 -n 65536"), ("laplace2d", "-m 4294967296 -n 4294967296"),
                               ("poisson3d", "-n 1291"), ("solve", "-problem diffusion3d -n 1e15"),
                               ("spmv", "-problem flow3d -n 800")):
            with self.subTest(program=program, flags=flags):
                self.refused("too large", program, flags)
        banner = "%%MatrixMarket matrix coordinate real general\n"
        self.refused("too large", "solve", "-f", self.file("a.mtx", banner + "4294967297 4294967297 1\n1 1 1\n"))
        self.refused("a.mtx: line 2", "solve", "-f", self.file("a.mtx", banner + "9999999 9999999 999999999999\n1 1 1\n"))

    def test_scattered_matrix_as_dia(self):
        n = 4000
        entries = "".join(f"{i} {n + 1 - i} 1\n" for i in range(1, n + 1))
        a = self.file("a.mtx", f"%%MatrixMarket matrix coordinate real general\n{n} {n} {n}\n{entries}")
        self.refused(f"DIA .* {8 * n * n} bytes", "spmv", "-f", a, "-mat_type dia")


class Usage(Case):
    def test_help(self):
        for program, own in zip(PROGRAMS, ("-rhs", "-m M", "-n N", "-its")):
            with self.subTest(program):
                done = self.ends(0, program, "-help")
                self.assertEqual(done.stderr, "")
                for part in (f"{program}: ", own, "-space", "-ksp_rtol", "-json", "Exit status"):
                    self.assertIn(part, done.stdout)

    def test_misspelt_flag_is_reported_and_ignored(self):
        for wrong, right in (("-ksp_rtoll", "-ksp_rtol"), ("-rtol", "-ksp_rtol"), ("-ksp_maxit", "-ksp_max_it")):
            with self.subTest(wrong):
                done = self.ends(0, "laplace2d", JACOBI_CG, wrong, "1")
                self.assertRegex(done.stderr, f"warning: {wrong} .*did you mean {right}\\?")
                self.assertIn("iterations 13", done.stdout)

    def test_flag_of_another_preconditioner_is_unused(self):
        self.assertIn("warning: -pc_amg_cycle is not", self.ends(0, "laplace2d", JACOBI_CG, "-pc_amg_cycle w").stderr)
        self.assertNotIn("warning", self.ends(0, "laplace2d", "-pc_amg_cycle w").stderr)

    def test_no_flags_take_any_matrix(self):
        self.assertLess(self.report("solve", "-problem laplace2d -n 300")["iterations"], 30)
        self.assertLessEqual(self.report("solve", "-problem flow3d -n 6")["relative_residual"], 1e-8)

    def test_misspelt_matrix_flag(self):
        self.refused("-problme meant to be -problem", "solve", "-problme laplace2d -n 4")

    def test_spellings(self):
        done = self.ends(0, "laplace2d", "-m 5 --M=20 --n 2e1 -PC_type Jacobi -space host")
        self.assertEqual((done.stdout, done.stderr), ("Norm of error 9.05402e-05 iterations 29\n", ""))


class Spaces(Case):
    def test_cuda_without_a_gpu(self):
        for program, flags in zip(PROGRAMS, ("-problem laplace2d", "", "-n 4", "-problem laplace2d")):
            with self.subTest(program):
                self.refused("-space cuda needs a GPU: .+", program, flags, "-space cuda", env=NO_GPU)

    def test_auto_without_a_gpu(self):
        done = self.ends(0, "laplace2d", "-json", env=NO_GPU)
        self.assertEqual(parse_json(done.stdout)["space"], "host")
        self.assertRegex(done.stderr, r"\Alaplace2d: ran on the host \(.+\)\n\Z")

    def test_auto_takes_a_gpu_if_there_is_one(self):
        has_gpu = run("laplace2d", "-space cuda").returncode == 0
        self.assertEqual(self.report("laplace2d")["space"], "cuda" if has_gpu else "host")

    def test_threads_do_not_change_the_bits(self):
        one, two = (self.report("solve", "-problem diffusion3d -n 32 -space host", env={"OMP_NUM_THREADS": threads})
                    for threads in ("1", "2"))
        self.check_keys(two, error_norm=one["error_norm"], relative_residual=one["relative_residual"])


class Teaching(Case):
    def test_matrix_free(self):
        self.assertEqual(self.ends(0, "matrix_free").stdout, "u(0.5) = 0.125 after 50 iterations\n")

    def test_time_stepping(self):
        out = self.ends(0, "time_stepping").stdout
        steps = re.findall(r"^step (\d): \d+ iterations, peak (\S+), heat (\S+)$", out, re.MULTILINE)
        self.assertEqual([step for step, _, _ in steps], list("12345"))
        before = 100
        for _, peak, heat in steps:
            self.assertTrue(0 < float(peak) < before, out)
            self.assertAlmostEqual(float(heat), 100, delta=1e-3)  # the rod is insulated
            before = float(peak)

    def test_time_stepping_takes_flags(self):
        self.assertIn("iteration limit", self.ends(1, "time_stepping", "-ksp_max_it 1").stderr)

    @unittest.skipUnless((EXAMPLES / "device_arrays").exists(), "built without CUDA")
    def test_device_arrays(self):
        answer = "x = 1 1 1 after 2 iterations\n"
        self.assertEqual(self.ends(0, "device_arrays").stdout, answer)
        done = self.ends(0, "device_arrays", env=NO_GPU)
        self.assertEqual(done.stdout, answer)
        self.assertIn("runs on the host", done.stderr)


@unittest.skipUnless(MPIEXEC, "built without MPI")
class Ranks(Case):
    def ends(self, status, program, *flags, env=None, **how):
        """Open MPI otherwise waits for seconds after a rank has returned a failure."""
        return super().ends(status, program, *flags, env={"OMPI_MCA_odls_base_sigkill_timeout": "0", **(env or {})}, **how)

    def refused(self, cause, program, *flags, **how):
        """The launcher adds lines of its own."""
        done = self.ends(2, program, *flags, **how)
        self.assertEqual(done.stdout, "")
        lines = re.findall(rf"^{program}: .*", done.stderr, re.MULTILINE)
        self.assertEqual(len(lines), 1, done.stderr)
        self.assertRegex(lines[0], cause)

    def test_ex2_closing_line(self):
        for ranks, solvers in ((1, "auto"), (2, "all"), (2, "1"), (3, "all"), (3, "2"), (4, "all"), (4, "1"),
                               (5, "all"), (5, "2")):
            with self.subTest(ranks=ranks, solvers=solvers):
                done = self.ends(0, "laplace2d", JACOBI_CG, "-m 20 -n 20 -solver_ranks", solvers, ranks=ranks)
                self.assertEqual(done.stdout, "Norm of error 9.05402e-05 iterations 29\n")

    def test_ex2_monitor_and_reason_are_printed_once(self):
        out = self.ends(0, "laplace2d", JACOBI_CG, "-ksp_monitor -ksp_converged_reason -solver_ranks 2", ranks=3).stdout
        *monitor, reason, closing = out.splitlines()
        self.assertEqual([int(line.split()[0]) for line in monitor], list(range(14)))
        self.assertEqual(monitor[0], "  0 KSP Residual norm 1.541103500742e+00")
        self.assertEqual(reason, "  Linear solve converged due to CONVERGED_RTOL iterations 13")
        self.assertEqual(closing, "Norm of error 1.6744e-05 iterations 13")

    def test_json(self):
        for flag, solvers in (("", 3), ("-solver_ranks 2", 2)):
            with self.subTest(flag):
                report = self.report("solve", JACOBI_CG, "-problem diffusion3d -n 32 -space host -ksp_view", flag, ranks=3)
                self.assertEqual(set(report), SOLVE_KEYS)
                self.check_keys(report, rows=32768, nonzeros=223232, ranks=3, solver_ranks=solvers, format="dia",
                                converged=True, iterations=138)
                self.assertTrue(0 < report["error_norm"] < 1e-4, report)

    def test_files_with_more_ranks_than_rows(self):
        system = ("-f", self.matrix(TRIDIAGONAL), "-rhs", self.vector("b.mtx", [1 / 3, 0, 0]), JACOBI_CG)
        x, again = self.folder / "x.mtx", self.folder / "again.mtx"
        self.check_keys(self.report("solve", *system, "-solver_ranks all -o", x, ranks=4), iterations=3, error_norm=None)
        self.check_vector(x, [1 / 4, 1 / 6, 1 / 12], 1e-15)
        self.check_keys(self.report("solve", *system, "-x0", x, "-solver_ranks 1 -o", again, ranks=2), iterations=0)
        self.assertEqual(again.read_text(), x.read_text())
        self.assertCountEqual(os.listdir(self.folder), ["the matrix.mtx", "b.mtx", "x.mtx", "again.mtx"])

    def test_bad_files(self):
        bad = self.file("bad.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n2 2 nan\n")
        self.refused("bad.mtx: line 4", "solve", "-f", bad, ranks=3)
        self.refused("absent.mtx", "solve", "-f", self.folder / "absent.mtx", "-solver_ranks 1", ranks=2)
        self.refused("square", "spmv", "-f", self.matrix([[1, 2, 3], [4, 5, 6]]), ranks=2)
        self.refused("v.mtx.*length 3", "solve", "-f", self.matrix(TRIDIAGONAL), "-rhs", self.vector("v.mtx", [1, 2]), ranks=2)

    def test_bad_flags(self):
        for cause, flags in (("-solver_ranks cannot be '0'", "-solver_ranks 0"),
                             ("-device_map cannot be '0,x'", "-device_map 0,x"),
                             ("auto, host, ipc, mpi, nccl", "-halo pigeon"),
                             ("-ksp_rtol needs a number", "-ksp_rtol tight"),
                             ("nccl are for GPUs", "-halo nccl"),
                             ("nccl are for GPUs", "-halo nccl -solver_ranks 1")):
            with self.subTest(flags):
                self.refused(cause, "laplace2d", "-space host", flags, ranks=2)

    def test_failure_to_converge(self):
        done = self.ends(1, "solve", JACOBI_CG, "-problem laplace2d -n 8 -ksp_max_it 2 -solver_ranks 2 -json", ranks=3)
        self.check_keys(parse_json(done.stdout), reason="DIVERGED_ITS", iterations=2)
        self.assertEqual(done.stderr.count("solve: did not converge"), 1, done.stderr)

    def test_view_shows_the_ranks(self):
        out = self.ends(0, "laplace2d", "-space host -solver_ranks 2 -ksp_view", ranks=4).stdout
        self.assertEqual(out.count("KSP Object:"), 1)
        self.assertEqual(re.findall(r"^  rank .*", out, re.MULTILINE),
                         ["  rank 0: node 0, host, transport host, solves for ranks 0 1",
                          "  rank 2: node 0, host, transport host, solves for ranks 2 3"])

    def test_spmv(self):
        y = self.folder / "y.mtx"
        report = self.report("spmv", "-f", self.matrix(TRIDIAGONAL), "-its 7 -solver_ranks all -halo host -o", y, ranks=2)
        self.assertEqual(set(report), SPMV_KEYS | PRODUCT_KEYS | {"transport"})
        self.check_keys(report, rows=3, nonzeros=7, iterations=7, solver_ranks=2, transport="host")
        for key in PRODUCT_KEYS:
            self.assertGreaterEqual(report[key], 0)
        self.check_vector(y, [1, 0, 1], 0)
        out = self.ends(0, "spmv", "-problem flow3d -n 3 -its 2 -solver_ranks 1", ranks=2).stdout
        self.assertRegex(out, r"\n1 solver ranks?, transport none: product \S+ us, pack 0 us, transfer 0 us, wait 0 us\n\Z")

    def test_multigrid_on_64_ranks(self):
        flags = "-problem diffusion3d -n 64 -pc_type amg -pc_amg_light never -space host"  # a rank has one plane
        alone, spread = (self.report("solve", flags, ranks=ranks)["iterations"] for ranks in (None, 64))
        self.assertLessEqual(spread, 1.3 * alone)
        self.assertLessEqual(self.report("solve", flags.replace("never", "auto"), ranks=64)["iterations"], spread + 1)

    def test_binding_threads_does_not_cut_a_rank_to_one(self):
        unbound = {"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none"}
        views = [run("laplace2d", "-space host -ksp_view", ranks=1, env={**unbound, **env}).stdout
                 for env in ({}, {"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"})]
        threads = [re.search(r"host, (\d+) thread", view)[1] for view in views]
        self.assertEqual(threads, threads[:1] * 3)

    def test_cluster_check(self):
        out = self.ends(0, "cluster_check", "-n 20 -solver_ranks 2 -space auto -ksp_rtol 1e-3", ranks=3).stdout
        self.assertRegex(out, r"-halo auto right: \d+ iterations, set-up \S+ ms, solve \S+ ms")
        self.assertRegex(out, r"rank 0: node 0, .* solves for ranks 0 1\n")
        self.assertNotIn("WRONG", out)
        self.assertIn("NOT CONVERGED", self.ends(1, "cluster_check", "-n 20 -ksp_max_it 2 -space host", ranks=2).stdout)
        self.assertIn("-hallo; did you mean -halo?", self.ends(2, "cluster_check", "-space host -hallo ipc", ranks=2).stderr)
        self.assertIn("needs a GPU", run("cluster_check", ranks=2, env=NO_GPU).stderr)

    def test_pipecg(self):
        report = self.report("solve", "-problem diffusion3d -n 32 -ksp_type pipecg -pc_type jacobi -solver_ranks 2", ranks=3)
        self.assertLessEqual(report["relative_residual"], 1e-8)
        self.assertAlmostEqual(report["iterations"], 138, delta=2)  # those of cg

    def test_time_stepping(self):
        def peaks(flags, ranks):
            out = self.ends(0, "mpi_time_stepping", flags, ranks=ranks).stdout
            steps = re.findall(r"^step (\d): \d+ iterations, peak (\S+)$", out, re.MULTILINE)
            self.assertEqual([step for step, _ in steps], list("12345"))
            return [float(peak) for _, peak in steps]

        alone = peaks("", 1)
        self.assertAlmostEqual(alone[0], 50 * (math.sqrt(5) - 1), delta=1e-3)  # the first step on an endless rod
        for flags in ("", "-solver_ranks 1"):
            with self.subTest(flags):
                for peak, wanted in zip(peaks(flags, 3), alone):
                    self.assertAlmostEqual(peak, wanted, delta=1e-3)


if __name__ == "__main__":
    unittest.main(verbosity=2)
