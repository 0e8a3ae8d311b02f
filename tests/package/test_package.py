"""Builds a user's project outside the checkout, in each way that the README offers.

CMAKE, CXX, CUDACXX and MPIEXEC name the tools; the last two are empty without CUDA or MPI. BUILT is a build folder
from which conjure::compiled can be installed. Nothing is optimised, to keep this short.
"""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
CMAKE = os.environ.get("CMAKE", "cmake")
CUDACXX = os.environ.get("CUDACXX", "")
MPIEXEC = os.environ.get("MPIEXEC", "")
BUILT = os.environ.get("BUILT", "")
README = (CHECKOUT / "README.md").read_text(encoding="utf-8")
MPI_PAGE = (CHECKOUT / "docs" / "mpi.md").read_text(encoding="utf-8")
BINDINGS_PAGE = (CHECKOUT / "docs" / "c_and_fortran.md").read_text(encoding="utf-8")
FORTRAN = shutil.which(os.environ.get("FC", "gfortran"))
SOLVED = "converged 1 2"


def run(*command, env=None):
    return subprocess.run(command, env={**os.environ, **(env or {})}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, timeout=900, check=False)


def output(*command, env=None):
    done = run(*command, env=env)
    if done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}")
    return done.stdout


def printed(program, env=None):
    """The consumer's lines of the form `name: value`."""
    return dict(line.split(": ", 1) for line in output(program, env=env).splitlines())


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name).resolve()

        build, first = cls.folder / "install", cls.folder / "first prefix"
        output(CMAKE, "-S", CHECKOUT, "-B", build, "-DCONJURE_EXAMPLES=OFF", "-DCONJURE_TESTS=OFF",
               f"-DCMAKE_INSTALL_PREFIX={first}")
        output(CMAKE, "--install", build)
        shutil.rmtree(build)
        cls.prefix = first.rename(cls.folder / "moved prefix")

        cls.source = shutil.copytree(HERE / "consumer", cls.folder / "consumer")
        for name, page in (("readme.cpp", README), ("mpi_page.cpp", MPI_PAGE)):
            (cls.source / name).write_text(re.search(r"```cpp\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")

        cls.bindings = shutil.copytree(HERE / "bindings", cls.folder / "bindings")
        for name, language in (("page.c", "c"), ("page.f90", "fortran")):
            program = re.search(rf"```{language}\n(.*?)```", BINDINGS_PAGE, re.DOTALL)[1]
            (cls.bindings / name).write_text(program, encoding="utf-8")

    def setUp(self):
        self.build = self.folder / self.id()

    def configuration(self, via, *flags, source=None):
        version = re.search(r"find_package\(conjure ([\d.]+)", README)[1]
        installed = [f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DWANTED_VERSION={version}"]
        where = installed if via == "find_package" else [f"-DCHECKOUT={CHECKOUT}"]
        return CMAKE, "-S", source or self.source, "-B", self.build, f"-DVIA={via}", *where, *flags

    def program(self, target):
        output(CMAKE, "--build", self.build, "--parallel", "2", "--target", target)
        return self.build / target

    def cached(self, name):
        found = re.search(rf"^{name}:\w+=(.*)$", (self.build / "CMakeCache.txt").read_text(), re.MULTILINE)
        return found and found[1]

    def threads(self):
        """What Host(2) has: 2 wherever CMake found OpenMP."""
        return "1" if self.cached("OpenMP_CXX_FLAGS") in (None, "NOTFOUND") else "2"

    def check_only_the_library_came(self):
        for option in ("CONJURE_EXAMPLES", "CONJURE_TESTS", "CONJURE_INSTALL"):
            self.assertEqual(self.cached(option), "OFF", option)
        for name in ("examples", "benchmarks", "tests"):
            self.assertEqual(list(self.build.rglob(name)), [])
        self.assertIsNone(self.cached("CMAKE_CUDA_COMPILER"))
        self.assertEqual(self.cached("CMAKE_BUILD_TYPE"), os.environ.get("CMAKE_BUILD_TYPE", ""))

    def check_mpi_page(self, program):
        promised = re.search(r"it prints `(.+?)`", MPI_PAGE)[1]
        self.assertEqual(output(MPIEXEC, "-n", "3", program).splitlines().count(promised), 1)

    def test_prefix_holds_the_headers_and_no_absolute_path(self):
        self.assertEqual(files_in(self.prefix / "include"), {"conjure" / path for path in files_in(CHECKOUT / "include/conjure")})
        self.assertEqual({path.suffix for path in files_in(self.prefix / "include")}, {".h", ".hpp", ".cuh"})
        scripts = list(self.prefix.rglob("*.cmake"))
        self.assertIn("conjure-config-version.cmake", [script.name for script in scripts])
        for script in scripts:
            for path in (CHECKOUT, self.folder):
                self.assertNotIn(f"{path}/", script.read_text(), script)

    def test_readme_program_with_find_package(self):
        output(*self.configuration("find_package"))
        self.assertIn(self.prefix, Path(self.cached("conjure_DIR")).parents)
        promised = re.search(r"It prints `(.+?)`", README)[1]
        self.assertEqual(output(self.program("readme")), promised + "\n")

    def test_version_from_the_future_is_refused(self):
        done = run(*self.configuration("find_package", "-DWANTED_VERSION=999"))
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stdout, r'requested\s+version\s+"999"')

    def test_without_openmp(self):
        output(*self.configuration("find_package", "-DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON"))
        self.assertEqual(printed(self.program("host")), {"threads": "1", "host": SOLVED})

    def test_fetch_content(self):
        output(*self.configuration("FetchContent"))
        self.check_only_the_library_came()
        self.assertEqual(printed(self.program("host")), {"threads": self.threads(), "host": SOLVED})

    def test_add_subdirectory(self):
        output(*self.configuration("add_subdirectory"))
        self.check_only_the_library_came()
        self.assertEqual(printed(self.program("host")), {"threads": self.threads(), "host": SOLVED})

    @unittest.skipUnless(MPIEXEC, "built without MPI")
    def test_mpi_component_on_two_ranks(self):
        output(*self.configuration("find_package", "-DWITH_MPI=ON", f"-DMPIEXEC_EXECUTABLE={MPIEXEC}"))
        out = output(MPIEXEC, "-n", "2", self.program("ranks"))
        self.assertCountEqual(re.findall(r"^rank .*", out, re.MULTILINE),
                              ["rank 0 of 2: converged 1", "rank 1 of 2: converged 2"], out)

    @unittest.skipUnless(MPIEXEC, "built without MPI")
    def test_program_of_the_mpi_page(self):
        output(*self.configuration("find_package", "-DWITH_MPI=ON", f"-DMPIEXEC_EXECUTABLE={MPIEXEC}"))
        self.check_mpi_page(self.program("mpi_page"))

    def test_missing_mpi_component_is_named(self):
        done = run(*self.configuration("find_package", "-DWITH_MPI=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"))
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stdout, r"no\s+component\s+'mpi'")

    @unittest.skipUnless(CUDACXX, "built without CUDA")
    def test_cpp_and_cu_in_one_program(self):
        output(*self.configuration("find_package", "-DWITH_CUDA=ON"))
        mixed = self.program("mixed")
        on_host = {"threads": self.threads(), "threads under nvcc": self.threads(), "host": SOLVED, "host under nvcc": SOLVED}
        self.assertEqual(printed(mixed, env={"CUDA_VISIBLE_DEVICES": ""}), {**on_host, "cuda": "no GPU"})
        self.assertIn(printed(mixed), [{**on_host, "cuda": "no GPU"}, {**on_host, "cuda": SOLVED}])

    @unittest.skipUnless(BUILT, "built without CONJURE_INSTALL_COMPILED")
    def test_installed_libraries_need_no_nvcc(self):
        output(CMAKE, "--install", BUILT, "--prefix", self.folder / "whole")
        self.prefix = (self.folder / "whole").rename(self.folder / "whole, moved")
        plugin = "libconjure_petsc.so"
        self.assertEqual(len(list(self.prefix.rglob(plugin))), int(Path(BUILT, "examples", plugin).exists()))
        output(*self.configuration("find_package", f"-DWITH_MPI={bool(MPIEXEC)}"))
        program = self.program("any_space")
        self.assertIsNone(self.cached("CMAKE_CUDA_COMPILER"))
        self.assertEqual([path.name for path in self.build.rglob("*.cpp.o")], ["any_space.cpp.o"])
        self.assertEqual(output(program, "-space", "host"), f"host: {SOLVED}\n")
        refusal = "no usable CUDA device" if CUDACXX else "built without CUDA"
        self.assertRegex(output(program, "-space", "cuda"), f"^cuda: {SOLVED}|^error: .*{refusal}")
        if MPIEXEC:
            self.check_mpi_page(self.program("compiled_mpi_page"))

    def test_an_older_standard_is_one_error(self):
        done = run(os.environ.get("CXX", "c++"), "-std=c++17", "-fsyntax-only", f"-I{CHECKOUT}/include",
                   self.source / "host.cpp")
        self.assertEqual(done.stdout.count("error"), 1, done.stdout)
        self.assertIn("conjure needs C++20", done.stdout)

    def test_libraries_built_in_a_project_for_c_fortran_and_cpp(self):
        languages = "C;CXX;Fortran" if FORTRAN else "C;CXX"
        output(*self.configuration("find_package", f"-DLANGUAGES={languages}", "-DBINDINGS=NO_MPI",
                                   "-DCONJURE_COMPILED_MPI=OFF", source=self.bindings))
        self.assertEqual(printed(self.program("any_space")), {"host": SOLVED})
        promised = re.search(r"Both print `(.+?)`", BINDINGS_PAGE)[1] + "\n"
        self.assertEqual(output(self.program("c_page")), promised)
        self.assertNotIn(b"MPI_Comm_dup", (self.build / "libconjure_c.a").read_bytes())
        if not FORTRAN:
            self.skipTest("C works, and there is no Fortran compiler")
        self.assertEqual(output(self.program("fortran_page")), promised)

    def test_bindings_are_compiled_only_when_linked(self):
        output(*self.configuration("FetchContent", "-DLANGUAGES=C;CXX", source=self.bindings))
        output(CMAKE, "--build", self.build)
        self.assertTrue((self.build / "CMakeFiles" / "conjure_c.dir").is_dir())
        self.assertEqual(list(self.build.rglob("*.cpp.o")), [])

    def test_bindings_ask_for_cxx(self):
        done = run(*self.configuration("find_package", "-DLANGUAGES=C", source=self.bindings))
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stdout, r"needs\s+CXX\s+among")


class SideBySide(unittest.TestSuite):
    """Each test keeps one core busy with a build of its own."""

    def run(self, result, debug=False):
        Package.setUpClass()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda test: test.run(result), self))
        Package.doClassCleanups()
        return result


def load_tests(loader, _tests, _pattern):
    return SideBySide(loader.loadTestsFromTestCase(Package))


if __name__ == "__main__":
    unittest.main()
