// Compares what Transom assumes of an ABI with this MPI's real header: types, prototypes and constants.
#include <dlfcn.h>
#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>

#include "host/shim/entries.h"

#if defined(MPI_ABI_VERSION) && MPI_ABI_VERSION == 1
#define TRANSOM_ABI_STANDARD
#define COLUMN(mpich, open_mpi, standard) (standard)
#elif defined(OPEN_MPI)
#define TRANSOM_ABI_OPEN_MPI
#define COLUMN(mpich, open_mpi, standard) (open_mpi)
#else
#define TRANSOM_ABI_MPICH
#define COLUMN(mpich, open_mpi, standard) (mpich)
#endif

namespace ours {
#include "host/abi/types.h"
}

#define SAME_SIZE(Type) static_assert(sizeof(ours::Type) == sizeof(Type))
SAME_SIZE(MPI_Aint);
SAME_SIZE(MPI_Count);
SAME_SIZE(MPI_Status);
// NOLINTBEGIN(bugprone-sizeof-expression,misc-redundant-expression): most are pointers, and some the same
// type.
SAME_SIZE(MPI_Comm);
SAME_SIZE(MPI_Datatype);
SAME_SIZE(MPI_Errhandler);
SAME_SIZE(MPI_Group);
SAME_SIZE(MPI_Info);
SAME_SIZE(MPI_Op);
SAME_SIZE(MPI_Request);
SAME_SIZE(MPI_Win);
SAME_SIZE(MPI_T_enum);
SAME_SIZE(MPI_T_cvar_handle);
SAME_SIZE(MPI_T_pvar_handle);
SAME_SIZE(MPI_T_pvar_session);
// NOLINTEND(bugprone-sizeof-expression,misc-redundant-expression)
static_assert(offsetof(ours::MPI_Status, MPI_SOURCE) == offsetof(MPI_Status, MPI_SOURCE));
static_assert(offsetof(ours::MPI_Status, MPI_TAG) == offsetof(MPI_Status, MPI_TAG));
static_assert(offsetof(ours::MPI_Status, MPI_ERROR) == offsetof(MPI_Status, MPI_ERROR));

// A second declaration of a C function compiles only if it has the same type.
// NOLINTBEGIN(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name)
#define FUNCTION(Result, name, parameters) extern "C" Result PMPI_##name parameters;
#include "host/abi/functions.h"
#define ENTRY(name, parameters, arguments) FUNCTION(int, name, parameters)
TRANSOM_WINDOW_ENTRIES(ENTRY)
TRANSOM_COMPLETION_ENTRIES(ENTRY)
TRANSOM_LARGE_COUNT_ENTRIES(ENTRY)
TRANSOM_TOOL_ENTRIES(ENTRY)
// NOLINTEND(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name)

// The datatypes that a header leaves out if the Fortran compiler lacks them.
#ifndef MPI_INTEGER16
#define MPI_INTEGER16 MPI_DATATYPE_NULL
#endif
#ifndef MPI_REAL16
#define MPI_REAL16 MPI_DATATYPE_NULL
#endif
#ifndef MPI_COMPLEX32
#define MPI_COMPLEX32 MPI_DATATYPE_NULL
#endif

namespace {

int compared = 0;
int wrong = 0;

void expect(bool holds, const char* name, long real, long assumed) {
  ++compared;
  if (holds) return;
  ++wrong;
  std::printf("%s is %#lx, and Transom assumes %#lx\n", name, real, assumed);
}

void equal(const char* name, long real, long assumed) { expect(real == assumed, name, real, assumed); }

#ifdef TRANSOM_ABI_OPEN_MPI
#define VALUE(mpich, object, standard) reinterpret_cast<long>(dlsym(RTLD_DEFAULT, #object))
#else
#define VALUE(mpich, object, standard) static_cast<int>(COLUMN(mpich, 0, standard))
#endif

/// Either side may lack a datatype.
void same_datatype(const char* name, long real, long assumed) {
  if (real != (long)MPI_DATATYPE_NULL && assumed != (long)MPI_DATATYPE_NULL) equal(name, real, assumed);
}

}  // namespace

int main() {
#define INTEGER(name, ...) equal(#name, name, COLUMN(__VA_ARGS__));
#define AT_LEAST(name, ...) expect(name <= COLUMN(__VA_ARGS__), #name, name, COLUMN(__VA_ARGS__));
#define POINTER(Type, name, ...) equal(#name, (long)name, COLUMN(__VA_ARGS__));
#define HANDLE(Handle, name, mpich, object, standard) \
  equal(#name, (long)name, VALUE(mpich, object, standard));
#define DATATYPE(name, mpich, object, standard) \
  same_datatype(#name, (long)name, VALUE(mpich, object, standard));
#include "host/abi/constants.h"
  std::printf("%d constants, %d wrong\n", compared, wrong);
  return wrong != 0 ? 1 : 0;
}
