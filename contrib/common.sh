# shellcheck shell=bash
# Installing and building, for the scripts beside this file.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck disable=SC2034
build_packages=(g++ make autoconf automake libtool pkg-config libfabric-dev libhwloc-dev libpmix-dev libdw-dev catch2
  libopenmpi-dev openmpi-bin libzydis-dev)

# Where Debian's ccache is installed, the code that is the same for every MPI is compiled once.
export PATH=/usr/lib/ccache:$PATH CCACHE_DIR=${CCACHE_DIR:-$root/build/ccache} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1

say() { printf '\n== %s\n' "$*"; }

# install_packages PACKAGE...   Fails, naming them, if some are missing and cannot be installed.
install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. Going on; what is needed there is called: $*" >&2
    return 0
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
      echo "Without root, these cannot be installed: ${missing[*]}" >&2
      return 1
    fi
  fi
  say "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Debian has them only for some processors.
install_gpu_headers() {
  install_packages libze-dev libhsa-runtime-dev || echo "Intel's and AMD's GPUs will not be served." >&2
}

peers=${MPI_PEERS:-$HOME/.cache/mpi-peers}

# install_peer NAME   Installs that MPI from conda-forge into that folder of $peers.
install_peer() {
  local packages
  [[ ! -d $peers/$1 ]] || return 0
  command -v micromamba >/dev/null || { echo "The MPIs from conda-forge need micromamba." >&2; return 1; }
  case $1 in
    ompi40) packages=('openmpi=4.0.5=h*') ;;
    ompi41) packages=('openmpi=4.1.6=h*') ;;
    mpich3) packages=('mpich=3.4.3=h*') ;; # The builds called external_* are empty.
    mpich42) packages=('mpich=4.2.3=h*') ;;
    mvapich) packages=(mvapich=4.1) ;;
    ompi5) packages=(openmpi=5 ucx libfabric mpi4py) ;;
    mpich5) packages=(mpich=5 mpi4py) ;;
    impi) packages=(impi_rt) ;;
  esac
  micromamba create -y -q -p "$peers/$1" -c conda-forge "${packages[@]}"
}

# quietly LOG COMMAND...   Shows the command's output only if it fails.
quietly() {
  "${@:2}" >"$1" 2>&1 || { tail -n 60 "$1" >&2; return 1; }
}

# configure_for NAME MPICC [CONFIGURE_OPTION...]   In build/NAME, unless that has been done. MPICC may be empty.
configure_for() {
  local folder=$root/build/$1 mpi=(MPICC="$2")
  [[ -n $2 ]] || mpi=(--without-mpi)
  say "Building for ${2:-any MPI} in build/$1"
  mkdir -p "$folder"
  [[ -x $root/configure ]] || quietly "$folder/build.log" "$root/autogen.sh"
  if [[ ! -f $folder/Makefile || $(cat "$folder/options" 2>/dev/null) != "${*:2}" ]]; then
    (cd "$folder" && quietly build.log "$root/configure" "${mpi[@]}" --prefix="$folder/install" CXXFLAGS='-O3 -g1' "${@:3}")
    [[ ! -f $folder/options ]] || quietly "$folder/build.log" make -C "$folder" clean
    echo "${*:2}" >"$folder/options"
  fi
}

# build NAME MPICC [CONFIGURE_OPTION...]   Builds in build/NAME, and installs into build/NAME/install.
build() {
  configure_for "$@"
  quietly "$root/build/$1/build.log" make -C "$root/build/$1" -j "$(nproc)" install
}

openmpi_wrapper() { command -v mpicc.openmpi || command -v mpicc; }
