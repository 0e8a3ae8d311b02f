"""Runs clang-tidy on the translation units of a build folder, the CUDA ones included."""

import concurrent.futures
import json
import os
import pathlib
import re
import shlex
import subprocess
import sys

# These add no line that another unit does not have.
REPEATS = re.compile(r"/alone/|cmake_pch|_single\.|mpich_|mpi_cuda|emulated_gpu|\.f90$")
# These check the library's headers. To the other units they are system headers, which saves most of their time.
WITH_LIBRARY = re.compile(r"/include/|/Unity/|/examples/petsc/|/examples/cli/|/build[^/]*/tests/(?!frozen)")


def cuda_flags(nvcc):
    toolkit = pathlib.Path(nvcc).resolve().parent.parent
    return ["-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version",
            "-isystem", str(toolkit / "include" / "cccl")]


def check(unit):
    words = []
    for word in shlex.split(unit["command"]):
        words += shlex.split((pathlib.Path(unit["directory"]) / word).read_text()) if word.endswith(".rsp") else [word]
    flags = [word for word in words if word.startswith(("-I", "-D"))]
    if not WITH_LIBRARY.search(unit["file"]):
        flags += ["-isystem", str(pathlib.Path("include").resolve())]
    for system in re.findall(r"-isystem[= ](\S+)", " ".join(words)):
        flags += ["-isystem", system]
    flags.append("-Wno-deprecated-declarations")  # inside libstdc++ 12's stable_sort
    flags += ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=15000"]  # paths into a solve never end
    flags += cuda_flags(words[0]) if unit["file"].endswith(".cu") else ["-fopenmp"]
    standard = "-std=c99" if unit["file"].endswith(".c") else "-std=c++20"
    command = ["clang-tidy-22", "--quiet", "--config-file=.clang-tidy", unit["file"], "--", standard, *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main():
    build = pathlib.Path(sys.argv[1])
    wanted = re.compile(sys.argv[2] if len(sys.argv) > 2 else "")
    units = json.loads((build / "compile_commands.json").read_text())
    units = [unit for unit in units if wanted.search(unit["file"]) and not REPEATS.search(unit["file"])]
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, units))) else 1


if __name__ == "__main__":
    sys.exit(main())
