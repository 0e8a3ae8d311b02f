"""-log_view, -dry_run, -ksp_history and the progress line, as a user meets them. It runs like test_examples.py."""

import csv
import math
import os
import pty
import re
import subprocess
import unittest

from test_examples import EXAMPLES, JACOBI_CG, MPIEXEC, Case, parse_json

ON_RANKS = (None, 2) if MPIEXEC else (None,)


def names(report):
    return [diagnosis["name"] for diagnosis in report["diagnoses"]]


class Profile(Case):
    def test_lines_do_not_overlap_and_a_healthy_run_is_silent(self):
        for ranks in ON_RANKS:
            with self.subTest(ranks=ranks):
                done = self.ends(0, "solve", "-problem poisson3d -n 24 -space host -log_view -json", ranks=ranks,
                                 env={"OMP_NUM_THREADS": "1"})
                report = parse_json(done.stdout)
                self.assertEqual(done.stderr.count("Peak memory"), 1)
                self.assertEqual(names(report), [])
                lines = {(line["stage"], line["name"]): line for line in report["profile"]}
                self.assertEqual(len(lines), len(report["profile"]))
                self.assertEqual({stage for stage, _ in lines}, {"assembly", "setup", "solve"})
                product = lines["solve", "MatMult+Dot"]
                self.assertEqual(product["calls"], report["iterations"])
                self.assertEqual(product["messages"], 2 * report["iterations"] if ranks else 0)
                self.assertEqual(sum(part["bytes_at_peak"] for part in report["memory"]), report["peak_bytes"])
                if not ranks:
                    solving = sum(line["mean_seconds"] for (stage, _), line in lines.items() if stage == "solve")
                    self.assertLessEqual(solving, report["solve_seconds"])

    def test_text_and_products(self):
        self.assertRegex(self.ends(0, "laplace2d", JACOBI_CG, "-log_view -ksp_fuse false").stdout, r"\n  VecTDot +26 ")
        for ranks in ON_RANKS:
            report = self.report("spmv", "-problem flow3d -n 4 -its 70 -log_view", ranks=ranks)
            calls = {line["name"]: line["calls"] for line in report["profile"] if line["stage"] == "solve"}
            self.assertEqual(calls["MatMult"], 70)

    def test_an_error_is_still_one_line(self):
        self.refused("no/such", "solve", "-problem laplace2d -rhs no/such -log_view")

    def test_diagnoses_of_real_runs(self):
        threads = {"OMP_NUM_THREADS": str(os.cpu_count() + 1)}
        self.assertEqual(names(self.report("laplace2d", "-space host -log_view", env=threads)), ["too_many_threads"])
        self.assertIn("forced_format", names(self.report("spmv", "-problem laplace2d -n 100 -mat_type csr -log_view")))
        line = self.report("laplace2d", "-m 1 -n 1 -log_view")
        self.assertAlmostEqual(line["condition_estimate"], 1, delta=0.01)
        size = 1500
        entries = "".join(f"{i} {i} 2\n{i + 1} {i} -1\n" for i in range(1, size)) + f"{size} {size} 2\n"
        chain = self.file("chain.mtx", "%%MatrixMarket matrix coordinate real symmetric\n"
                          f"{size} {size} {2 * size - 1}\n{entries}")
        report = self.report("solve", JACOBI_CG, "-log_view -f", chain)
        self.assertIn("ill_conditioned", names(report))
        self.assertAlmostEqual(report["condition_estimate"] * math.tan(math.pi / 2 / (size + 1)) ** 2, 1, delta=0.01)


class DryRun(Case):
    def test_near_the_real_peak(self):
        for ranks in ON_RANKS:
            for program, flags in (("solve", "-problem laplace2d -n 1100 -ksp_type pipecg -ksp_rtol 0.9"),
                                   ("spmv", "-problem flow3d -n 12 -its 1")):
                with self.subTest(ranks=ranks, flags=flags):
                    dry = self.report(program, flags, "-dry_run", ranks=ranks)
                    real = self.report(program, flags, "-log_view", ranks=ranks)
                    self.assertTrue(dry["fits"])
                    self.assertEqual(len(dry["dry_run"]), real["solver_ranks"])
                    self.assertAlmostEqual(dry["peak_bytes"] / real["peak_bytes"], 1, delta=0.1)

    def test_a_system_that_does_not_fit(self):
        self.assertRegex(self.ends(0, "solve", "-problem flow3d -n 750 -dry_run").stdout, r"needs .* TB .* does not fit")

    def test_files(self):
        wide = self.matrix([[1, 2, 3], [4, 5, 6]])
        self.check_keys(self.report("spmv", "-dry_run -f", wide), rows=2, nonzeros=6, fits=True)
        self.refused("square", "solve", "-dry_run -f", wide)


class DuringTheSolve(Case):
    def test_history(self):
        path = self.folder / "history.csv"
        for ranks in ON_RANKS:
            for status, limit in ((0, 100), (1, 3)):
                report = self.report("laplace2d", JACOBI_CG, f"-ksp_max_it {limit} -ksp_history", path, status=status, ranks=ranks)
                rows = list(csv.DictReader(path.read_text().splitlines()))
                self.assertEqual([int(row["iteration"]) for row in rows], list(range(report["iterations"] + 1)))
                self.assertAlmostEqual(float(rows[0]["residual_norm"]), 1.541103500742)
        self.refused("cannot be written", "laplace2d", "-ksp_monitor -ksp_history", self.folder / "no" / "file")

    def watch(self, n, flags="", piped=None):
        """The seconds of a solve whose output goes to a terminal, but for one stream, and all that it wrote."""
        ours, theirs = pty.openpty()
        streams = {name: subprocess.PIPE if name == piped else theirs for name in ("stdout", "stderr")}
        words = f"-problem laplace2d -n {n} -space host -json {flags}".split()
        with subprocess.Popen([EXAMPLES / "solve", *words], env={**os.environ, "OMP_NUM_THREADS": "1"},
                              stdin=subprocess.DEVNULL, **streams) as process:
            os.close(theirs)
            shown = b""
            try:
                while more := os.read(ours, 65536):
                    shown += more
            except OSError:  # the terminal has closed
                pass
            shown += getattr(process, piped).read() if piped else b""
        os.close(ours)
        text = shown.decode()
        return float(re.search(r'"solve_seconds": ([^,}]+)', text)[1]), text

    def test_progress_line(self):
        n, (seconds, shown) = 20, self.watch(20)
        if seconds < 0.9:
            self.assertNotIn("left", shown)
        while seconds < 1.4:  # which takes a grid that depends on the machine
            n = int(n * min(4, (1.8 / seconds) ** (1 / 3)))
            seconds, shown = self.watch(n)
        self.assertRegex(shown, r"\A(\riteration \d+, residual \S+, [^\r\n]*left[^\r\n]*)+\r +\r(solve: .*\n)?\{")
        for piped in ("stdout", "stderr"):
            self.assertNotIn("left", self.watch(n, piped=piped)[1])
        self.assertNotIn("left", self.watch(n, "-ksp_monitor")[1])


if __name__ == "__main__":
    unittest.main()
