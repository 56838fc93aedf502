# TRANSOM_SYSTEM_INCLUDES(VARIABLE, FLAGS)
# Sets VARIABLE to the include folders among FLAGS, as system folders, whose warnings are not ours.
AC_DEFUN([TRANSOM_SYSTEM_INCLUDES], [
  $1=
  for transom_flag in $2; do
    AS_CASE([$transom_flag],
      [-I/usr/include], [],
      [-I*], [$1="$$1 -isystem ${transom_flag@%:@-I}"])
  done
])

# TRANSOM_HEADERS(PREFIX, PKG-CONFIG-NAME, HEADER, DEBIAN-PACKAGE)
# Sets PREFIX_CPPFLAGS so that HEADER is found, or stops.
AC_DEFUN([TRANSOM_HEADERS], [
  AC_ARG_VAR([$1_CPPFLAGS], [preprocessor flags that find $3, if pkg-config does not])
  AS_IF([test -z "$$1_CPPFLAGS"],
    [TRANSOM_SYSTEM_INCLUDES([$1_CPPFLAGS], [$($PKG_CONFIG --cflags $2 2>/dev/null)])])
  transom_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $$1_CPPFLAGS"
  AC_CHECK_HEADER([$3], [], [AC_MSG_ERROR([$3 is missing (Debian: $4); or set $1_CPPFLAGS])], [ ])
  CPPFLAGS=$transom_saved_CPPFLAGS
])
