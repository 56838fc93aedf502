# TRANSOM_MPI
# Finds the host MPI from its compiler wrapper. Sets MPI_CPPFLAGS and MPI_LIBS.
AC_DEFUN([TRANSOM_MPI], [
  AC_ARG_VAR([MPICC], [the C compiler wrapper of the MPI to build for])
  AC_CHECK_PROGS([MPICC], [mpicc])
  transom_command=$($MPICC -show 2>/dev/null)
  AS_IF([test -z "$MPICC" || test -z "$transom_command"],
    [AC_MSG_ERROR([no MPI compiler wrapper works (Debian: libopenmpi-dev); or set MPICC])])

  TRANSOM_SYSTEM_INCLUDES([MPI_CPPFLAGS], [$transom_command])
  MPI_CPPFLAGS="$MPI_CPPFLAGS -DOMPI_SKIP_MPICXX"
  MPI_LIBS=
  for transom_flag in $transom_command; do
    AS_CASE([$transom_flag], [-L*|-l*], [MPI_LIBS="$MPI_LIBS $transom_flag"])
  done

  transom_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $MPI_CPPFLAGS"
  AC_COMPUTE_INT([transom_ompi], [100 * OMPI_MAJOR_VERSION + OMPI_MINOR_VERSION], [#include <mpi.h>],
    [transom_ompi=0])
  AS_IF([test "$transom_ompi" != 401], [AC_MSG_ERROR([$MPICC does not belong to Open MPI 4.1])])
  TRANSOM_OMPI_COMPONENT
  CPPFLAGS=$transom_saved_CPPFLAGS

  AC_DEFINE([TRANSOM_HOST_NAME], ["Open MPI 4.1"], [The MPI that this build serves.])
  AC_SUBST([MPI_CPPFLAGS])
  AC_SUBST([MPI_LIBS])
])

# What a component needs beyond mpi.h: Open MPI's internal headers and library.
AC_DEFUN([TRANSOM_OMPI_COMPONENT], [
  AC_LANG_PUSH([C])
  AC_CHECK_HEADER([ompi/mca/osc/osc.h], [],
    [AC_MSG_ERROR([Open MPI's component headers are missing (Debian: libopenmpi-dev; or build Open MPI --with-devel-headers)])],
    [#include "ompi_config.h"])
  AC_LANG_POP([C])
  MPI_LIBS="$MPI_LIBS -lopen-pal"
])
