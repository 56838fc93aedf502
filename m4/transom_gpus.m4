# TRANSOM_GPU(NAME, OPTION, HEADER, PROOF, FOLDERS, PACKAGE)
# Looks for a GPU vendor's HEADER under each of FOLDERS, or where --with-OPTION says. The statement PROOF
# compiles if it is recent enough. Sets NAME_FOLDER and the conditional NAME, and adds to GPU_CPPFLAGS.
# Nothing of the vendor's is linked.
AC_DEFUN([TRANSOM_GPU], [
  AC_ARG_WITH([$2],
    [AS_HELP_STRING([--with-$2@<:@=DIR@:>@],
      [take GPU memory, with $3 under DIR/include (default: if it is in its usual place)])],
    [transom_wanted=$withval], [transom_wanted=check])
  AS_CASE([$transom_wanted],
    [no], [transom_folders=],
    [yes|check], [transom_folders="$5"],
    [transom_folders=$transom_wanted])

  AC_MSG_CHECKING([for $3])
  $1_FOLDER=no
  transom_saved_CPPFLAGS=$CPPFLAGS
  for transom_folder in $transom_folders; do
    test -f "$transom_folder/include/$3" || continue
    TRANSOM_SYSTEM_INCLUDES([transom_includes], [-I$transom_folder/include])
    CPPFLAGS="$transom_saved_CPPFLAGS $transom_includes"
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <$3>]], [[$4]])],
      [$1_FOLDER=$transom_folder
       GPU_CPPFLAGS="$GPU_CPPFLAGS $transom_includes -DTRANSOM_WITH_$1"
       break])
  done
  CPPFLAGS=$transom_saved_CPPFLAGS
  AC_MSG_RESULT([$$1_FOLDER])
  AS_CASE([$$1_FOLDER:$transom_wanted], [no:no|no:check], [],
    [no:*], [AC_MSG_ERROR([$3 is missing or too old ($6); give --with-$2 its folder])])

  AC_SUBST([$1_FOLDER])
  AM_CONDITIONAL([$1], [test "$$1_FOLDER" != no])
])

# TRANSOM_GPUS
AC_DEFUN([TRANSOM_GPUS], [
  GPU_CPPFLAGS=
  transom_nvcc=$(command -v nvcc)
  TRANSOM_GPU([CUDA], [cuda], [cuda.h], [static_assert(CUDA_VERSION >= 12000);],
    [$CUDA_HOME $CUDA_PATH ${transom_nvcc%/bin/nvcc} /usr/local/cuda /opt/cuda /usr],
    [NVIDIA's cuda-cudart-dev, 12.0 or later])
  TRANSOM_GPU([LEVEL_ZERO], [level-zero], [level_zero/ze_api.h], [(void)ZE_API_VERSION_1_3;],
    [/usr/local /usr], [Debian: libze-dev])
  TRANSOM_GPU([ROCM], [rocm], [hsa/hsa_ext_amd.h], [(void)HSA_AMD_AGENT_INFO_DOMAIN;],
    [$ROCM_PATH /opt/rocm /usr], [Debian: libhsa-runtime-dev])
  AC_SUBST([GPU_CPPFLAGS])
  AM_CONDITIONAL([ANY_GPU], [test -n "$GPU_CPPFLAGS"])
])
