// Stands in for the host MPI's header, so that Transom is built for every ABI with no MPI on the machine. It
// has only what Transom uses, and nothing newer than MPI 3.1: later functions are looked up at run time.
#pragma once

#include <type_traits>

#include "host/abi/types.h"

// NOLINTBEGIN(bugprone-macro-parentheses,performance-no-int-to-ptr,readability-identifier-naming)

#if defined(TRANSOM_ABI_MPICH)
#define TRANSOM_COLUMN(mpich, open_mpi, standard) mpich
#elif defined(TRANSOM_ABI_OPEN_MPI)
#define TRANSOM_COLUMN(mpich, open_mpi, standard) open_mpi
#else
#define TRANSOM_COLUMN(mpich, open_mpi, standard) standard
#endif

#define INTEGER(name, ...) constexpr int name = TRANSOM_COLUMN(__VA_ARGS__);
#define AT_LEAST INTEGER
#define POINTER(Type, name, ...) \
  static Type const name = reinterpret_cast<Type>(long{TRANSOM_COLUMN(__VA_ARGS__)});

#ifdef TRANSOM_ABI_OPEN_MPI
#define HANDLE(Handle, name, mpich, object, standard) \
  extern "C" std::remove_pointer_t<Handle> object;    \
  constexpr Handle name = &object;
// Weak, or a datatype that this Open MPI lacks would keep the module from loading.
#define DATATYPE(name, mpich, object, standard)    \
  extern "C" [[gnu::weak]] ompi_datatype_t object; \
  constexpr MPI_Datatype name = &object;
#else
#define HANDLE(Handle, name, ...) constexpr auto name = static_cast<Handle>(TRANSOM_COLUMN(__VA_ARGS__));
#define DATATYPE(...) HANDLE(MPI_Datatype, __VA_ARGS__)
#endif

#define FUNCTION(Result, name, parameters) extern "C" Result MPI_##name parameters, PMPI_##name parameters;

#include "host/abi/constants.h"
#include "host/abi/functions.h"

#undef FUNCTION
#undef DATATYPE
#undef HANDLE
#undef POINTER
#undef AT_LEAST
#undef INTEGER

// NOLINTEND(bugprone-macro-parentheses,performance-no-int-to-ptr,readability-identifier-naming)
