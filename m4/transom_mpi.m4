# TRANSOM_MPI
# Finds the host MPI from its compiler wrapper. Sets MPI_CPPFLAGS and MPI_LIBS, and TRANSOM_HOST to
# openmpi4, which gets the component, or to openmpi5 or mpich, which get the interposition library.
# MPI_CPPFLAGS also carries these macros, so that every file which sees mpi.h sees them:
#   TRANSOM_ABI_OPEN_MPI      the MPI is Open MPI; otherwise it is MPICH, or shares MPICH's ABI
#   TRANSOM_HAVE_LARGE_COUNT  mpi.h declares MPI_Put_c and the other large-count calls
AC_DEFUN([TRANSOM_MPI], [
  AC_ARG_VAR([MPICC], [the C compiler wrapper of the MPI to build for])
  AC_CHECK_PROGS([MPICC], [mpicc])
  transom_command=$($MPICC -show 2>/dev/null)
  AS_IF([test -z "$MPICC" || test -z "$transom_command"],
    [AC_MSG_ERROR([no MPI compiler wrapper works (Debian: libopenmpi-dev or libmpich-dev); or set MPICC])])

  TRANSOM_SYSTEM_INCLUDES([MPI_CPPFLAGS], [$transom_command])
  MPI_CPPFLAGS="$MPI_CPPFLAGS -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
  MPI_LIBS=
  for transom_flag in $transom_command; do
    AS_CASE([$transom_flag], [-L*|-l*], [MPI_LIBS="$MPI_LIBS $transom_flag"])
    AS_CASE([$transom_flag], [-L/usr/lib*], [], [-L*], [MPI_RPATH="-Wl,--enable-new-dtags,-rpath,${transom_flag@%:@-L}"])
  done

  # For the tests. They lie beside the wrapper, with the same suffix.
  AC_ARG_VAR([MPIEXEC], [the launcher of that MPI, for the tests])
  AC_ARG_VAR([MPIFORT], [its Fortran compiler wrapper, for the tests])
  : "${MPIEXEC:=$(echo "$MPICC" | sed 's,mpicc\(@<:@^/@:>@*\)$,mpiexec\1,')}"
  : "${MPIFORT:=$(echo "$MPICC" | sed 's,mpicc\(@<:@^/@:>@*\)$,mpifort\1,')}"

  transom_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$MPI_CPPFLAGS $CPPFLAGS"
  AC_MSG_CHECKING([which MPI $MPICC belongs to])
  AC_COMPUTE_INT([transom_ompi], [100 * OMPI_MAJOR_VERSION + OMPI_MINOR_VERSION], [#include <mpi.h>],
    [transom_ompi=0])
  AC_COMPUTE_INT([transom_mpich], [MPICH_NUMVERSION > 0 ? MPI_VERSION : 0], [#include <mpi.h>], [transom_mpich=0])
  AS_IF([test "$transom_ompi" -eq 401], [TRANSOM_HOST=openmpi4 transom_name="Open MPI 4.1"],
        [test "$transom_ompi" -ge 500], [TRANSOM_HOST=openmpi5 transom_name="Open MPI 5"],
        [test "$transom_mpich" -ge 4], [TRANSOM_HOST=mpich transom_name="MPICH"],
        [AC_MSG_ERROR([Transom needs Open MPI 4.1 or 5, or MPICH 4 or later])])
  AC_MSG_RESULT([$transom_name])
  AS_IF([test "$TRANSOM_HOST" = openmpi4], [TRANSOM_OMPI_COMPONENT])
  AS_IF([test "$TRANSOM_HOST" != mpich], [MPI_CPPFLAGS="$MPI_CPPFLAGS -DTRANSOM_ABI_OPEN_MPI"])
  AC_CHECK_DECL([MPI_Put_c], [MPI_CPPFLAGS="$MPI_CPPFLAGS -DTRANSOM_HAVE_LARGE_COUNT"], [], [#include <mpi.h>])
  CPPFLAGS=$transom_saved_CPPFLAGS

  AC_DEFINE_UNQUOTED([TRANSOM_HOST_NAME], ["$transom_name"], [The MPI that this build serves.])
  AC_DEFINE_UNQUOTED([TRANSOM_MPICC], ["$MPICC"], [Its compiler wrapper.])
  AC_SUBST([TRANSOM_HOST])
  AC_SUBST([MPI_CPPFLAGS])
  AC_SUBST([MPI_LIBS])
  AC_SUBST([MPI_RPATH])
  AM_CONDITIONAL([COMPONENT], [test "$TRANSOM_HOST" = openmpi4])
  AM_CONDITIONAL([MPICH], [test "$TRANSOM_HOST" = mpich])
])

# What a component needs beyond mpi.h: Open MPI's internal headers and library.
AC_DEFUN([TRANSOM_OMPI_COMPONENT], [
  AC_CHECK_HEADER([ompi/mca/osc/osc.h], [],
    [AC_MSG_ERROR([Open MPI's component headers are missing (Debian: libopenmpi-dev; or configure Open MPI --with-devel-headers)])],
    [#include "ompi_config.h"])
  MPI_LIBS="$MPI_LIBS -lopen-pal"
  AC_DEFINE([TRANSOM_COMPONENT], [1], [Defined if this build is an Open MPI component.])
])
