# shellcheck shell=bash
# Real applications, from Debian's packages. Part of ./run, which sets the variables.
# shellcheck disable=SC2154

coarrays=$(echo /usr/lib/*/open-coarrays/"$debian"/lib/libcaf_mpi.a)
# An mpi4py is built for one MPI: Debian's for Open MPI, and a conda environment's for its own.
python=''
if [[ $debian == openmpi ]]; then
  python=/usr/bin/python3
elif [[ -z ${MPIEXEC:-} && -d ${mpicc%/*}/../conda-meta ]]; then
  python=${mpicc%/*}/python3
fi
python=${MPI4PY_PYTHON:-$python}

heat() { fortran -O2 -fcoarray=lib "$test_dir/apps/heat.f90" "$coarrays" -o heat && job "$far" 2 +frame_ops "$@" ./heat; }

if [[ -n $sanitize ]]; then
  skip "OpenCoarrays, mpi4py and NWChem" "they are not built with the sanitizer"
  return
fi
if [[ -f $coarrays ]]; then
  check OpenCoarrays heat
  if_exhaustive check "races: none in OpenCoarrays" heat "${no_race[@]}"
else
  skip OpenCoarrays "Debian's libcoarrays for this MPI is missing"
fi
if "$python" -c 'import mpi4py' 2>/dev/null; then
  check mpi4py job "$far" 2 +frame_ops "$python" "$test_dir/apps/histogram.py"
  check "races: none in mpi4py" job node 2 "${no_race[@]}" "$python" "$test_dir/apps/histogram.py"
else
  skip mpi4py "no mpi4py is built for this MPI (MPI4PY_PYTHON can name one)"
fi
if command -v "nwchem.$debian" >/dev/null; then
  check NWChem water
  if_exhaustive check "races: none in NWChem" water "${no_race[@]}"
else
  skip NWChem "Debian's nwchem for this MPI is missing"
fi
