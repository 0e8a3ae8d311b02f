# What the `run` scripts share. All their messages go to standard error.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${CONJURE_BUILD:-$root/build}

[ -x /usr/local/cuda/bin/nvcc ] && PATH=$PATH:/usr/local/cuda/bin

# need PACKAGE=PROOF...: installs the Debian or Ubuntu packages whose proof, a command or a path, is missing.
need() {
  local pair missing=() sudo=()
  for pair in "$@"; do
    command -v "${pair#*=}" >/dev/null || compgen -G "${pair#*=}" >/dev/null || missing+=("${pair%%=*}")
  done
  [ ${#missing[@]} -eq 0 ] && return
  if ! command -v apt-get >/dev/null; then
    echo "conjure: please install these packages (the names are Debian's): ${missing[*]}" >&2
    exit 2
  fi
  echo "conjure: installing the missing system packages: ${missing[*]}" >&2
  [ "$(id -u)" -eq 0 ] || sudo=(sudo)
  { "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"; } >&2 || {
    echo "conjure: could not install: ${missing[*]}" >&2
    exit 2
  }
}

# What only the tests of the Fortran module and of the PETSc plug-in need.
optional_packages=(gfortran=gfortran pkg-config=pkg-config 'petsc-dev=/usr/lib/*/pkgconfig/PETSc.pc'
  '?name(^libpetsc[0-9.]+-dev-examples$)?not(?virtual)=/usr/share/petsc/*/share/petsc/examples/src/snes/tutorials/ex19.c')

# clang-tidy skips system headers from version 22 on, which halves its time.
lint_packages=(clang-format-19=clang-format-19 clang-tidy-22=clang-tidy-22 'libomp-22-dev=/usr/lib/llvm-22/lib/libomp.so'
  'python3-venv=/usr/lib/python3*/ensurepip' git=git)

test_packages=('catch2=/usr/include/catch2/*.hpp' python3=python3 openmpi-bin=mpiexec libopenmpi-dev=mpicxx)
test_packages+=('python3-venv=/usr/lib/python3*/ensurepip' 'python3-dev=/usr/include/python3*/Python.h')

need_compiler() {
  need g++=g++ cmake=cmake make=make util-linux=flock
  # Without an optimised BLAS, large factors take many times as long.
  (need 'libmumps-seq-dev=/usr/lib/*/libdmumps_seq.so' 'libopenblas0-serial=/usr/lib/*/libopenblas.so.0') ||
    echo "conjure: going on without them, and so without the direct solver" >&2
}

# The GPU parts take longer to compile than all the rest, so they wait for a GPU, or for CONJURE_CUDA=ON.
cuda=${CONJURE_CUDA:-$(nvidia-smi -L >/dev/null 2>&1 && echo ON || echo OFF)}

# configure [CMAKE FLAGS]
configure() { cmake -S "$root" --preset default -B "$build" -DCONJURE_CUDA="$cuda" "$@"; }

# build_program FOLDER NAME: quietly, unless that fails.
build_program() {
  local folder=$1 name=$2
  need_compiler
  mkdir -p "$build"
  [ -x "$build/$folder/$name" ] || echo "conjure: building $name, which takes a few minutes the first time" >&2
  (
    flock 9 # two scripts at once must not share a build
    exec >"$build/build.log" 2>&1
    { [ -f "$build/$folder/cmake_install.cmake" ] || configure -DCONJURE_TESTS=OFF; } &&
      { [ "$cuda" = OFF ] || grep -q '^CONJURE_CUDA:BOOL=ON' "$build/CMakeCache.txt" || cmake -DCONJURE_CUDA=ON "$build"; } &&
      cmake --build "$build" --parallel "$(nproc)" --target "$name"
  ) 9>"$build/lock" || {
    cat "$build/build.log" >&2
    echo "conjure: building $name failed" >&2
    exit 2
  }
}

# run_program FOLDER NAME [ARGUMENTS]: builds the program, and becomes it.
run_program() {
  build_program "$1" "$2"
  exec "$build/$1/$2" "${@:3}"
}

# choose_program FOLDER NAME [ARGUMENTS]: the same, for a name that the user typed.
choose_program() {
  local names
  names=${more_names:-}$(cd "$root/$1" && for file in *.cpp *.cu; do [ -f "$file" ] && printf '%s ' "${file%.*}"; done; true)
  if [[ $# -lt 2 || $2 == *" "* || " $names" != *" $2 "* ]]; then
    echo "usage: $1/run NAME [flags], where NAME is one of: $names" >&2
    exit 2
  fi
  if [ -f "$root/$1/$2.cu" ] && ! command -v "${CUDACXX:-nvcc}" >/dev/null; then
    echo "conjure: $2 needs the CUDA toolkit, and nvcc was not found" >&2
    exit 2
  fi
  [ -f "$root/$1/$2.cu" ] && cuda=ON
  run_program "$@"
}
