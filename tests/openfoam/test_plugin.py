"""The plug-in in copies of OpenFOAM's tutorials, against OpenFOAM's own solvers."""

import json
import pathlib
import re
import subprocess
import tempfile
import unittest

from compare import difference
from foam_case import Case, CaseError, find_case

CAVITY = "incompressible/icoFoam/cavity/cavity"
MIXER = "incompressible/pimpleFoam/laminar/mixerVesselAMI2D"
SECTOR = "incompressible/SRFSimpleFoam/mixer"
TIGHT = "tolerance 1e-10; relTol 0;"
COUPLED = "type coupled; tolerance (1e-10 1e-11 1e-12); relTol (0 0 0);"


class Plugin(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def case(self, name, steps=2, ranks=1, edit=lambda case: None, cut="method scotch;"):
        case = Case(find_case(name), self.folder / f"case{len(list(self.folder.iterdir()))}")
        edit(case)
        case.mesh()
        case.limit(steps)
        if ranks > 1:
            case.decompose(ranks, cut)
        return case

    def solves(self, keys):
        case = self.case(CAVITY, 3)
        case.use_conjure(["p", "U"], keys)
        return case.run().solves(["p", "U"])

    def agrees(self, name, fields=("p", "U"), ranks=1, keys="", steps=2, **how):
        """Solved tightly, it gives the fields that OpenFOAM's own solver does, in one round for each solve."""
        theirs = self.case(name, steps, ranks, **how)
        for field in (each + end for each in fields for end in ("", "Final") if theirs.controls(each + end)):
            controls = f"solver PBiCGStab; preconditioner diagonal; maxIter 9999; {TIGHT}"
            theirs.append("system/fvSolution", f"solvers {{ {field} {{ {controls} }} }}")
        ours = Case(theirs.folder, self.folder / f"ours{theirs.folder.name}")
        ours.use_conjure(fields, f"ksp_converged_reason true; {keys}")
        theirs.run()
        run = ours.run()
        solves = run.solves(fields)
        self.assertEqual({solve.solver for solve in solves}, {"conjure"})
        self.assertLess(max(solve.final for solve in solves), 1e-10)
        self.assertEqual(run.log.count("Linear solve converged"), sum(solve.iterations > 0 for solve in solves))
        self.assertLess(difference(ours.values(fields[-1]), theirs.values(fields[-1])), 1e-4)
        return run.log

    def test_serial(self):
        self.agrees(CAVITY)

    def test_parallel_and_gathered(self):
        self.agrees(CAVITY, ranks=2)
        self.assertIn("solves for ranks 0 1 2", self.agrees(CAVITY, ranks=3, keys="solver_ranks 1; ksp_view true;", steps=1))

    def test_components_together(self):
        for name, ranks in (CAVITY, 1), ("incompressible/pimpleFoam/RAS/TJunctionFan", 2):
            apart = self.case(name, 2, ranks)
            apart.use_conjure(["p"], TIGHT)
            together = Case(apart.folder, self.folder / f"together{ranks}")  # Scotch would cut another differently
            apart.use_conjure(["U"], TIGHT)
            together.use_conjure(["U"], COUPLED)
            apart.run()
            run = together.run()
            self.assertEqual({solve.field for solve in run.solves(["U"])}, {"Ux", "Uy", "Uz"})
            self.assertLess(max(solve.final for solve in run.solves(["U"])), 1e-10)
            self.assertLess(difference(together.values("U"), apart.values("U")), 1e-4)
        case = self.case(SECTOR, 1)
        case.use_conjure(["Urel"], COUPLED)
        with self.assertRaisesRegex(CaseError, "a patch rotates"):
            case.run()

    def test_cyclic_with_a_jump(self):
        self.agrees("incompressible/pimpleFoam/RAS/TJunctionFan")

    def test_cyclic_across_ranks(self):
        self.agrees(SECTOR, ("p", "Urel"), ranks=2, steps=1, cut="method simple; coeffs { n (2 1 1); }")

    def test_rotational_cyclic(self):
        self.agrees(SECTOR, ("p", "Urel"), steps=1)

    def test_rotational_ami(self):
        def interpolate(case):
            rotation = "transform rotational; rotationAxis (0 0 1); rotationCentre (0 0 0);"
            for file in [case.folder / "system/blockMeshDict", *case.folder.glob("0*/*")]:
                more = rotation if file.name == "blockMeshDict" else ""
                file.write_text(re.sub(r"type +cyclic;", f"type cyclicAMI; {more}", file.read_text()))

        self.assertIn("AMI: Creating", self.agrees(SECTOR, ("p", "Urel"), steps=1, edit=interpolate))

    def test_sliding_ami(self):
        log = self.agrees(MIXER, ("p", "pcorr", "U"), keys="ksp_view true; pc_type amg;", steps=6)
        self.assertLessEqual(log.count("newly built"), 8)

    def test_sliding_ami_across_ranks(self):
        self.agrees(MIXER, ("p", "pcorr", "U"), ranks=2)

    def test_partly_coupled_patches(self):
        self.agrees("incompressible/pimpleFoam/RAS/oscillatingInletACMI2D")

    def test_a_mesh_that_is_refined(self):
        case = self.case("multiphase/interFoam/laminar/damBreakWithObstacle")
        case.use_conjure(["p_rgh", "pcorr"], "ksp_view true;")
        run = case.run()
        self.assertGreater(len(set(re.findall(r"rows: (\d+), nonzeros", run.log))), 1)
        self.assertTrue(all(solve.final < max(1e-4, 0.05 * solve.initial) for solve in run.solves(["p_rgh", "pcorr"])))

    def test_it_stops_as_openfoam_does(self):
        keys = "pc_type jacobi; tolerance 1e-9; relTol 0.01;"
        solves = [solve for solve in self.solves(keys) if solve.iterations > 0]
        self.assertTrue(all(solve.final < max(1e-9, 0.01 * solve.initial) for solve in solves))
        sooner = self.solves(f"{keys} maxIter {solves[0].iterations - 1};")[0]
        self.assertEqual((sooner.initial, sooner.iterations), (solves[0].initial, solves[0].iterations - 1))
        self.assertGreater(sooner.final, 0.01 * sooner.initial)
        self.assertEqual({solve.iterations for solve in self.solves("tolerance 2; relTol 0;")}, {0})
        self.assertEqual({solve.iterations for solve in self.solves("tolerance 2; minIter 2; maxIter 1;") if solve.initial > 0}, {2})

    def test_fields_keep_their_solvers(self):
        case = self.case(CAVITY, 3)
        case.use_conjure(["p", "U"], "log_view true;")
        self.assertEqual(len(re.findall(r"^ +MatAssembly +1 ", case.run().log, re.M)), 2)

    def test_bad_keys(self):
        for keys, words in [("pc_typ amg;", "no flag -pc_typ; did you mean -pc_type?"), ("reltol 0.1;", "no flag -reltol"),
                            ("ksp_rtol 1e-3;", "does not take ksp_rtol"), ("pc_type magic;", "-pc_type cannot be 'magic'")]:
            with self.subTest(keys), self.assertRaisesRegex(CaseError, re.escape(words)):
                self.solves(keys)

    def test_other_coupled_patches_are_refused(self):
        case = self.case("basic/overLaplacianDyMFoam/heatTransfer", 1)
        case.use_conjure(["T"])
        with self.assertRaisesRegex(CaseError, "of the type overset"):
            case.run()

    def test_compare(self):
        program = pathlib.Path(__file__).parents[2] / "examples/openfoam/compare.py"
        done = subprocess.run(["python3", "-B", program, "incompressible/simpleFoam/pitzDaily", "-steps", "5", "-json"],
                              capture_output=True, text=True, check=True)
        report = json.loads(done.stdout)
        self.assertEqual((report["tutorial_solver"], report["conjure_solver"], report["conjure_steps"]), ("GAMG", "conjure", 5))
        self.assertTrue(0 < report["conjure_seconds"] < report["conjure_run_seconds"] and report["tutorial_seconds"] > 0)
        self.assertTrue(0 < report["differences"]["U"] < 0.5)
        done = subprocess.run(["python3", "-B", program, "no/such"], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 2)
        self.assertIn("no/such is no case", done.stderr)


if __name__ == "__main__":
    unittest.main()
