# TRANSOM_CHOOSE_ABIS
# Chooses the ABIs for which a module is built. None needs an MPI.
AC_DEFUN([TRANSOM_CHOOSE_ABIS], [
  AC_ARG_WITH([abis],
    [AS_HELP_STRING([--with-abis=LIST], [serve only these of mpich,openmpi,standard (default: all)])],
    [], [with_abis=yes])
  AS_IF([test "$with_abis" = yes], [with_abis=mpich,openmpi,standard])
  transom_abis=
  for transom_abi in $(echo "$with_abis" | tr , ' '); do
    AS_CASE([$transom_abi],
      [mpich|openmpi|standard], [transom_abis="${transom_abis:+$transom_abis, }$transom_abi"],
      [AC_MSG_ERROR([--with-abis takes mpich, openmpi and standard, not '$transom_abi'])])
    eval "transom_abi_$transom_abi=yes"
  done
  AS_IF([test -z "$transom_abis"], [AC_MSG_ERROR([--with-abis needs at least one ABI])])
  AC_DEFINE_UNQUOTED([TRANSOM_ABIS], ["$transom_abis"], [The ABIs that this build serves.])
  AM_CONDITIONAL([ABI_MPICH], [test "$transom_abi_mpich" = yes])
  AM_CONDITIONAL([ABI_OPEN_MPI], [test "$transom_abi_openmpi" = yes])
  AM_CONDITIONAL([ABI_STANDARD], [test "$transom_abi_standard" = yes])
])

# TRANSOM_MPI
# Finds an MPI from its compiler wrapper, for the tests and, if that is Open MPI 4.1 with its internal headers, for
# the component. Sets MPI_CPPFLAGS and MPI_LIBS, and MPI_ABI to mpich, openmpi, standard or none.
AC_DEFUN([TRANSOM_MPI], [
  AC_REQUIRE([TRANSOM_CHOOSE_ABIS])
  AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [look for no MPI: build neither the component nor the tests])])
  AC_ARG_VAR([MPICC], [the C compiler wrapper of an MPI, for the component and the tests])
  transom_named=$MPICC
  AS_IF([test "$with_mpi" = no], [MPICC= transom_named=], [AC_CHECK_PROGS([MPICC], [mpicc])])
  transom_command=$(test -z "$MPICC" || $MPICC -show 2>/dev/null)
  AS_IF([test -n "$transom_named" && test -z "$transom_command"],
    [AS_IF([$MPICC --version >/dev/null 2>&1],
      [AC_MSG_WARN([$MPICC does not take -show, so the tests will not be built; its MPI is served even so])],
      [AC_MSG_ERROR([MPICC=$MPICC does not run; leave it out to build with no MPI])])])

  MPI_ABI=none transom_name=none transom_library=
  AS_IF([test -n "$transom_command"], [TRANSOM_MPI_FLAGS TRANSOM_MPI_KIND])
  AS_IF([test "$MPI_ABI" = none], [MPI_CPPFLAGS= MPI_LIBS= MPI_RPATH=])

  # For the tests. They lie beside the wrapper, with the same suffix.
  AC_ARG_VAR([MPIEXEC], [the launcher of that MPI, for the tests])
  AC_ARG_VAR([MPIFORT], [its Fortran compiler wrapper, for the tests])
  : "${MPIEXEC:=$(echo "${MPICC%_abi}" | sed 's,mpicc\(@<:@^/@:>@*\)$,mpiexec\1,')}"
  : "${MPIFORT:=$(echo "$MPICC" | sed 's,mpicc\(@<:@^/@:>@*\)$,mpifort\1,')}"

  AC_DEFINE_UNQUOTED([TRANSOM_HOST_NAME], ["$transom_name"], [The MPI that configure found.])
  AC_DEFINE_UNQUOTED([TRANSOM_MPICC], ["${MPICC:-none}"], [Its compiler wrapper.])
  AC_DEFINE_UNQUOTED([TRANSOM_MPI_LIBRARY], ["${transom_named:+$transom_library}"], [Its library, if MPICC was set.])
  AC_DEFINE_UNQUOTED([TRANSOM_COMPONENT_HOST], ["${COMPONENT_LIBS:+$transom_library}"],
    [The library of the Open MPI that the component is built for, if there is one.])
  AC_SUBST([MPI_ABI])
  AC_SUBST([MPI_CPPFLAGS])
  AC_SUBST([MPI_LIBS])
  AC_SUBST([MPI_RPATH])
  AC_SUBST([COMPONENT_LIBS])
  AM_CONDITIONAL([COMPONENT], [test -n "$COMPONENT_LIBS"])
  AM_CONDITIONAL([HAVE_MPI], [test "$MPI_ABI" != none])
  AM_CONDITIONAL([HAVE_SESSIONS], [test "$ac_cv_have_decl_MPI_Session_init" = yes])
  AM_CONDITIONAL([HAVE_LARGE_COUNTS], [test "$ac_cv_have_decl_MPI_Put_c" = yes])
])

# Takes the wrapper's command apart. transom_library is named by its major version, so that it outlasts upgrades.
AC_DEFUN([TRANSOM_MPI_FLAGS], [
  TRANSOM_SYSTEM_INCLUDES([MPI_CPPFLAGS], [$transom_command])
  MPI_CPPFLAGS="$MPI_CPPFLAGS -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
  MPI_LIBS= transom_folders=
  for transom_flag in $transom_command; do
    AS_CASE([$transom_flag], [-DMPI_ABI*], [MPI_CPPFLAGS="$MPI_CPPFLAGS $transom_flag"])
    AS_CASE([$transom_flag], [-L*|-l*], [MPI_LIBS="$MPI_LIBS $transom_flag"])
    AS_CASE([$transom_flag], [-L/usr/lib*], [], [-L*], [MPI_RPATH="-Wl,--enable-new-dtags,-rpath,${transom_flag@%:@-L}"])
    AS_CASE([$transom_flag],
      [-L*], [transom_folders="$transom_folders -B${transom_flag@%:@-L}"],
      [-lmpi|-lmpich|-lmpi_abi|-lmpi_ibm], [transom_library=lib${transom_flag@%:@-l}.so])
  done
  transom_library=$($CC $transom_folders -print-file-name="$transom_library")
  transom_library=$(readlink -f "$transom_library" | sed 's/\(\.so\.@<:@0-9@:>@*\)@<:@.0-9@:>@*$/\1/')
])

AC_DEFUN([TRANSOM_MPI_KIND], [
  transom_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$MPI_CPPFLAGS $CPPFLAGS"
  AC_MSG_CHECKING([which MPI $MPICC belongs to])
  AC_COMPUTE_INT([transom_standard], [MPI_ABI_VERSION], [#include <mpi.h>], [transom_standard=0])
  AC_COMPUTE_INT([transom_ompi], [100 * OMPI_MAJOR_VERSION + OMPI_MINOR_VERSION], [#include <mpi.h>],
    [transom_ompi=0])
  AC_COMPUTE_INT([transom_mpich], [MPICH_NUMVERSION > 0], [#include <mpi.h>], [transom_mpich=0])
  AS_IF([test "$transom_standard" -eq 1], [MPI_ABI=standard transom_name="the standard ABI"],
        [test "$transom_ompi" -ge 500], [MPI_ABI=openmpi transom_name="Open MPI $((transom_ompi / 100))"],
        [test "$transom_ompi" -ge 400], [MPI_ABI=openmpi transom_name="Open MPI 4.$((transom_ompi % 100))"],
        [test "$transom_mpich" -eq 1], [MPI_ABI=mpich transom_name="MPICH"],
        [test -n "$transom_named"], [AC_MSG_ERROR([Transom does not know the MPI of $MPICC])])
  AC_MSG_RESULT([$transom_name])
  AC_CHECK_DECL([MPI_Session_init], [], [], [#include <mpi.h>])
  AC_CHECK_DECL([MPI_Put_c], [], [], [#include <mpi.h>])
  AS_IF([test "$transom_ompi" -eq 401 && test "$transom_abi_openmpi" = yes],
    [AC_CHECK_HEADER([ompi/mca/osc/osc.h], [COMPONENT_LIBS="$MPI_LIBS -lopen-pal"],
      [AC_MSG_NOTICE([this Open MPI has no component headers, so the library will serve it])],
      [#include "ompi_config.h"])])
  CPPFLAGS=$transom_saved_CPPFLAGS
])
