"""Ranks that disagree, output that is lost, and runs that are cut short. It runs like test_examples.py."""

import os
import re
import resource
import signal
import subprocess
import unittest

from test_examples import EXAMPLES, MPIEXEC, TRIDIAGONAL, Case, parse_json

SOLVE = EXAMPLES / "solve"
SMALL = ["-problem", "laplace2d", "-n", "8", "-space", "host"]
HEADER = "%%MatrixMarket matrix coordinate real general\n"


def limited(kilobytes, *flags):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (kilobytes * 1024, kilobytes * 1024))

    return subprocess.run([SOLVE, "-space", "host", *flags], preexec_fn=limit, capture_output=True, text=True, timeout=120,
                          env={**os.environ, "OMP_NUM_THREADS": "2"}, check=False)


@unittest.skipUnless(MPIEXEC, "built without MPI")
class Disagreement(Case):
    def refused_by_both(self, cause, first, second):
        done = subprocess.run([MPIEXEC, "-n", "1", SOLVE, *first, ":", "-n", "1", SOLVE, *second], capture_output=True, text=True,
                              timeout=60, env={**os.environ, "OMPI_MCA_odls_base_sigkill_timeout": "0"}, check=False)
        self.assertEqual(done.returncode, 2, done.stderr)
        (line,) = re.findall(r"^solve: .*", done.stderr, re.MULTILINE)
        self.assertRegex(line, cause)

    def test_flags(self):
        for flags, cause in {"-ksp_rtol 1e-3": "-ksp_rtol.*1e-08 on rank 0, but 0.001 on rank 1", "-pc_type amg": "-pc_type",
                             "-log_view": "-log_view", "-json maybe": "-json cannot be", "-precision single": "-precision",
                             "-n 9": "-n: 8 on rank 0", "-help": "-help", "-dry_run": "-dry_run", "stray": "stray",
                             "-o x.mtx": "-o: not given"}.items():
            with self.subTest(flags):
                self.refused_by_both(cause, SMALL, SMALL + flags.split())

    def test_files(self):
        first = self.file("first.mtx", HEADER + "2 2 2\n1 1 1\n2 2 1\n")
        for cause, text in {"rows of the matrix: 2 on rank 0, but 3": "3 3 3\n1 1 1\n2 2 1\n3 3 1\n",
                            "checksum": "2 2 2\n1 1 1\n2 2 5\n"}.items():
            self.refused_by_both(cause, ["-f", first], ["-f", self.file("second.mtx", HEADER + text)])


class NothingLost(Case):
    def test_full_standard_output(self):
        for flags in (SMALL, [*SMALL, "-json"], ["-help"]):
            with open("/dev/full", "w") as full:
                done = subprocess.run([SOLVE, *flags], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
            self.assertEqual(done.returncode, 2)
            self.assertIn("standard output cannot be written", done.stderr)

    def test_refusals_come_before_the_memory(self):
        huge = ["-problem", "laplace2d", "-n", "20000"]
        wide = self.file("wide.mtx", HEADER + "2000000000 1999999999 1\n1 1 1\n")
        for cause, flags in {"cannot be opened": [*huge, "-rhs", self.folder / "absent"], "square": ["-f", wide],
                             "has 2 elements": [*huge, "-x0", self.vector("x0.mtx", [1, 2])],
                             "expected a vector": [*huge, "-rhs", self.matrix(TRIDIAGONAL)],
                             "cannot be written": [*huge, "-o", "/proc/self/comm"]}.items():
            done = limited(600_000, *flags)
            self.assertEqual(done.returncode, 2)
            self.assertIn(cause, done.stderr)

    def test_address_limit(self):
        flags = ["-problem", "diffusion3d", "-n", "200", "-pc_type", "amg"]
        self.assertRegex(limited(400_000, *flags).stderr, "out of host memory.*ulimit -v.* 400000 kB")
        done = limited(400_000, *flags, "-dry_run", "-json")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertFalse(parse_json(done.stdout)["fits"])

    def test_factors_that_do_not_fit(self):
        done = limited(1_500_000, "-problem", "diffusion3d", "-n", "80", "-pc_type", "lu")
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, r"the direct solver needs at least \d+ bytes on the host, and \d+ are free")

    def test_interrupted_run_leaves_no_file(self):
        flags = ["-problem", "laplace2d", "-n", "400", "-pc_type", "jacobi", "-ksp_monitor",
                 "-ksp_history", self.folder / "history", "-o", self.folder / "x"]
        with subprocess.Popen([SOLVE, *flags], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, pipesize=4096) as process:
            process.stdout.read(1)  # it iterates, and cannot end before the pipe is emptied
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.wait(), -signal.SIGTERM)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_tolerance_of_one(self):
        self.assertIn("warning: -ksp_rtol 1 is at least 1", self.ends(0, "solve", *SMALL, "-ksp_rtol 1").stderr)


if __name__ == "__main__":
    unittest.main(verbosity=2)
