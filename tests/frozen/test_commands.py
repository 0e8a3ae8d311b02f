"""Runs each release's commands.json: every flag is still known, and every key and value is still there.

It runs like ../examples/test_examples.py. An expected "*" stands for any value but null.
"""

import json
import re
import shutil
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "examples"))

from test_examples import EXAMPLES, MPIEXEC, Case, parse_json, run  # noqa: E402

# The steps of docs/changelog.md, each of which replaces a pattern. Of a repeated flag, the command's own comes later and holds.
UPGRADE = {
    "0848688": {
        r"^(solve|laplace2d|poisson3d) ": r"\1 -ksp_type cg -pc_type jacobi ",
        r"^eigen ": "eigen -pc_type jacobi ",
        r"-pc_amg_reuse": "-pc_amg_update keep",
    },
}
RELEASES = sorted(path.parent for path in HERE.glob("*/commands.json"))


class Released(Case):
    def check_holds(self, got, expected, place):
        if isinstance(expected, dict):
            for key, part in expected.items():
                self.assertIn(key, got, place)
                self.check_holds(got[key], part, f"{place}.{key}")
        elif isinstance(expected, list):
            self.assertGreaterEqual(len(got), len(expected), place)
            for own, part in zip(got, expected, strict=False):
                self.check_holds(own, part, place)
        elif expected == "*":
            self.assertIsNotNone(got, place)
        elif isinstance(expected, bool):
            self.assertIs(got, expected, place)
        else:
            self.assertEqual(got, expected, place)

    def check_command(self, command, upgrade):
        if "ranks" in command and not MPIEXEC:
            self.skipTest("built without MPI")
        line = command["run"]
        for old, new in upgrade.items():
            line = re.sub(old, new, line)
        program, *words = line.split()
        flags = [self.folder / word[2:] if word.startswith("./") else word for word in words]
        done = run(program, *flags, ranks=command.get("ranks"))
        self.assertEqual(done.returncode, command.get("status", 0), done.stderr)
        self.assertNotIn("is not a flag", done.stderr)
        self.assertIn(command.get("prints", ""), done.stdout)
        if "json" in command:
            self.check_holds(parse_json(done.stdout), command["json"], program)

    def test_commands(self):
        self.assertTrue(RELEASES)
        for release in RELEASES:
            shutil.copytree(release / "files", self.folder, dirs_exist_ok=True)
            for command in json.loads((release / "commands.json").read_text()):
                with self.subTest(release=release.name, command=command["run"]):
                    self.check_command(command, UPGRADE.get(release.name, {}))

    def test_headers_keep_their_paths(self):
        for release in RELEASES:
            for line in (release / "headers.txt").read_text().splitlines():
                self.assertTrue((HERE.parents[1] / "include" / line.split()[0]).is_file(), line)

    def test_examples_keep_their_programs(self):
        for program in ("matrix_free", "time_stepping", "bindings/c_poisson"):
            self.assertTrue((EXAMPLES / program).is_file(), program)


if __name__ == "__main__":
    unittest.main(verbosity=2)
