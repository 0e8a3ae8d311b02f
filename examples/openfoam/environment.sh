# What the scripts that run OpenFOAM share.
source "$(dirname "${BASH_SOURCE[0]}")/../setup.sh"

# Keeps an OpenFOAM that is loaded. Otherwise it loads conda-forge's, which it installs the first time.
load_openfoam() {
  [ -z "${WM_PROJECT_DIR:-}" ] || return 0
  export CONDA_PREFIX=${XDG_CACHE_HOME:-$HOME/.cache}/conjure/openfoam-2412
  if [ ! -e "$CONDA_PREFIX/lib/sys-mpich" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "conjure: load an OpenFOAM's environment, or install micromamba so that this can get conda-forge's" >&2
      exit 2
    fi
    echo "conjure: installing conda-forge's OpenFOAM 2412 in $CONDA_PREFIX, which takes 1.1 GB" >&2
    micromamba create --yes --quiet --prefix "$CONDA_PREFIX" --channel conda-forge openfoam=2412 >&2
    ln -s mpich-3.3 "$CONDA_PREFIX/lib/sys-mpich" # or -parallel gets the dummy Pstream
  fi
  source "$CONDA_PREFIX/etc/conda/activate.d/openfoam_activate.sh"
  export PATH=$CONDA_PREFIX/bin:$PATH
}
