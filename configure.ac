AC_PREREQ([2.69])
m4_define([transom_major], [0])
m4_define([transom_minor], [1])
m4_define([transom_patch], [0])
AC_INIT([Transom], [transom_major.transom_minor.transom_patch], [], [transom])
AC_CONFIG_SRCDIR([src/osc/window.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_DEFINE([TRANSOM_MAJOR], [transom_major], [The major version.])
AC_DEFINE([TRANSOM_MINOR], [transom_minor], [The minor version.])
AC_DEFINE([TRANSOM_PATCH], [transom_patch], [The patch level.])

: "${CFLAGS=-O2 -g}"
: "${CXXFLAGS=-O3 -g}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static pic-only])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing (Debian: pkg-config)])])
PKG_PROG_PKG_CONFIG
AC_LANG([C++])

CXX="$CXX -std=c++20"
AC_MSG_CHECKING([whether $CXX supports C++20])
AC_COMPILE_IFELSE(
  [AC_LANG_PROGRAM([[#include <atomic>
                     #include <span>
                     enum class Side { left };]],
                   [[using enum Side; int word = 0; return std::atomic_ref(word).load();]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([Transom needs a C++20 compiler, such as GCC 11 or later (Debian: g++)])])

WARNINGS="-Wall -Wextra -Wshadow"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_ENABLE([sanitizer],
  [AS_HELP_STRING([--enable-sanitizer=LIST], [instrument the code: address,undefined or thread])])
AS_CASE([$enable_sanitizer],
  [""|no], [],
  [yes], [AC_MSG_ERROR([--enable-sanitizer needs a value: address,undefined or thread])],
  [SANITIZE="-fsanitize=$enable_sanitizer -fno-sanitize-recover=all -fno-omit-frame-pointer"
   # The instrumentation makes GCC see uninitialized values in its own headers.
   SANITIZE="$SANITIZE -Wno-maybe-uninitialized"])
# ThreadSanitizer does not model fences, and GCC warns of each. Ours order accesses between processes.
AS_CASE([$enable_sanitizer], [*thread*], [SANITIZE="$SANITIZE -Wno-tsan"])
AC_SUBST([SANITIZE])

AC_ARG_ENABLE([assertions],
  [AS_HELP_STRING([--enable-assertions], [check the locking rules at run time (default: with a sanitizer)])],
  [], [AS_IF([test -n "$SANITIZE"], [enable_assertions=yes])])
AS_IF([test "$enable_assertions" = yes], [ASSERTIONS=-DTRANSOM_ASSERTIONS])
AC_SUBST([ASSERTIONS])

AC_ARG_ENABLE([unity],
  [AS_HELP_STRING([--disable-unity], [compile each source file alone: slower for a whole build, faster after an edit])],
  [], [enable_unity=yes])
AM_CONDITIONAL([UNITY], [test "$enable_unity" = yes])
AS_IF([test "$enable_unity" = yes], [UNITY_WARNINGS="-Wno-shadow -Wno-subobject-linkage"])
AC_SUBST([UNITY_WARNINGS])
AC_SUBST([INCLUDE_ALL], ["printf '\\043include \"%s\"\\n'"])

# Only their headers: these libraries are found at run time, so that the host MPI's copies are used.
TRANSOM_HEADERS([FABRIC], [libfabric], [rdma/fabric.h], [libfabric-dev])
TRANSOM_HEADERS([HWLOC], [hwloc], [hwloc.h], [libhwloc-dev])
TRANSOM_HEADERS([PMIX], [pmix], [pmix.h], [libpmix-dev])
AC_ARG_VAR([FABRIC_LIBS], [linker flags for libfabric, which only the tests' provider needs])
: "${FABRIC_LIBS:=$($PKG_CONFIG --libs libfabric 2>/dev/null || echo -lfabric)}"
AC_ARG_WITH([libdw], [AS_HELP_STRING([--without-libdw], [do not name places in the program, which needs elfutils])])
AS_IF([test "$with_libdw" != no],
  [PKG_CHECK_EXISTS([libdw], [with_libdw=yes
     AC_SUBST([LIBDW_CFLAGS], [$($PKG_CONFIG --cflags libdw)])
     AC_SUBST([LIBDW_LIBS], [$($PKG_CONFIG --libs libdw)])],
    [AS_IF([test "$with_libdw" = yes], [AC_MSG_ERROR([libdw is missing (Debian: libdw-dev)])])
     AC_MSG_WARN([libdw is missing (Debian: libdw-dev), so log lines will name no place in the program])])])
AM_CONDITIONAL([LIBDW], [test "$with_libdw" = yes])
AC_ARG_WITH([zydis],
  [AS_HELP_STRING([--without-zydis], [let the race checker see no loads and stores of uninstrumented programs])])
AS_IF([test "$with_zydis" != no && test "$host_cpu" = x86_64],
  [AC_CHECK_HEADER([Zydis/Zydis.h], [AC_CHECK_LIB([Zydis], [ZydisDecoderDecodeFull], [have_zydis=yes])], [], [ ])
   AS_IF([test "$have_zydis" != yes],
     [AS_IF([test "$with_zydis" = yes], [AC_MSG_ERROR([Zydis 4 is missing (Debian: libzydis-dev)])])
      AC_MSG_WARN([Zydis 4 is missing (Debian: libzydis-dev), so the race checker will miss loads and stores])])])
AM_CONDITIONAL([ZYDIS], [test "$have_zydis" = yes])
TRANSOM_GPUS
TRANSOM_MPI

AC_CHECK_HEADER([catch2/catch.hpp], [have_catch2=yes],
  [AC_MSG_WARN([Catch2 2 is missing (Debian: catch2), so the unit tests will not be built])], [ ])
AM_CONDITIONAL([HAVE_CATCH2], [test "$have_catch2" = yes])
# Its main function takes as long to compile as all the tests.
AC_CHECK_LIB([Catch2WithMain], [main], [have_catch2_main=yes])
AM_CONDITIONAL([HAVE_CATCH2_MAIN], [test "$have_catch2_main" = yes])

# Each of MPI's calls inlines its fast path, which uses up GCC's usual allowance for the small functions there.
AC_MSG_CHECKING([whether $CXX takes --param=inline-unit-growth])
AS_IF([$CXX -Werror --param=inline-unit-growth=100 -fsyntax-only -x c++ /dev/null 2>&AS_MESSAGE_LOG_FD],
  [INLINING=--param=inline-unit-growth=100])
AC_MSG_RESULT([${INLINING:-no}])
AC_SUBST([INLINING])

AC_CONFIG_FILES([Makefile modulefile:contrib/modulefile.in modulefile-preload:contrib/modulefile.in:contrib/modulefile-preload.in
  test/Makefile test/build.sh transom.pc])
AC_OUTPUT
