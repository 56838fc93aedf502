#include "host/shim/abi.h"

#include <dlfcn.h>
#include <stddef.h>

/* As 100 * major + minor; zero if the library lacks the function. */
static int version_by(void* library, const char* function) {
  int (*get)(int*, int*) = (int (*)(int*, int*))dlsym(library, function);
  int major = 0;
  int minor = 0;
  return get != NULL && get(&major, &minor) == 0 ? 100 * major + minor : 0;
}

/* A library's name proves nothing: libmpi.so.12 and libmpi.so.0 are used by several. */
const char* transom_abi_of(void* library) {
  if (version_by(library, "PMPI_Get_version") < 301) return NULL;
  /* Libraries with an ABI of their own have this function too, and give -1. */
  const int standard = version_by(library, "PMPI_Abi_get_version");
  if (standard > 0) return standard / 100 == 1 ? "standard" : NULL;
  if (dlsym(library, "ompi_mpi_comm_world") != NULL) return "openmpi";
  return dlsym(library, "PMPIX_Grequest_start") != NULL ? "mpich" : NULL;
}
