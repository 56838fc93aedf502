// The types of MPI that Transom uses, in the ABI that TRANSOM_ABI_MPICH, TRANSOM_ABI_OPEN_MPI or
// TRANSOM_ABI_STANDARD selects. This header includes none, so that test/abi.cc can read it into a namespace.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.

using MPI_Aint = long;
using MPI_Count = long long;

#if defined(TRANSOM_ABI_MPICH)

using MPI_Comm = int;
using MPI_Datatype = int;
using MPI_Errhandler = int;
using MPI_Group = int;
using MPI_Info = int;
using MPI_Op = int;
using MPI_Request = int;
using MPI_Win = int;

struct MPI_Status {
  int count_low, count_high;
  int MPI_SOURCE, MPI_TAG, MPI_ERROR;
};

#elif defined(TRANSOM_ABI_OPEN_MPI)

// The tags are Open MPI's, since the component's own files see its real headers.
using MPI_Comm = struct ompi_communicator_t*;
using MPI_Datatype = struct ompi_datatype_t*;
using MPI_Errhandler = struct ompi_errhandler_t*;
using MPI_Group = struct ompi_group_t*;
using MPI_Info = struct ompi_info_t*;
using MPI_Op = struct ompi_op_t*;
using MPI_Request = struct ompi_request_t*;
using MPI_Win = struct ompi_win_t*;

struct MPI_Status {
  int MPI_SOURCE, MPI_TAG, MPI_ERROR;
  unsigned long reserved;
};

#elif defined(TRANSOM_ABI_STANDARD)

// The standard's handles are pointers with small fixed values, which only an integer can have as a constant.
enum class MPI_Comm : unsigned long {};
enum class MPI_Datatype : unsigned long {};
enum class MPI_Errhandler : unsigned long {};
enum class MPI_Group : unsigned long {};
enum class MPI_Info : unsigned long {};
enum class MPI_Op : unsigned long {};
enum class MPI_Request : unsigned long {};
enum class MPI_Win : unsigned long {};

struct MPI_Status {
  int MPI_SOURCE, MPI_TAG, MPI_ERROR;
  int reserved[5];  // NOLINT(*-avoid-c-arrays)
};

#endif

using MPI_T_enum = struct MPI_T_opaque_enum*;
using MPI_T_cvar_handle = struct MPI_T_opaque_cvar*;
using MPI_T_pvar_handle = struct MPI_T_opaque_pvar*;
using MPI_T_pvar_session = struct MPI_T_opaque_session*;

using MPI_Comm_copy_attr_function = int(MPI_Comm, int, void*, void*, void*, int*);
using MPI_Comm_delete_attr_function = int(MPI_Comm, int, void*, void*);
using MPI_Type_copy_attr_function = int(MPI_Datatype, int, void*, void*, void*, int*);
using MPI_Type_delete_attr_function = int(MPI_Datatype, int, void*, void*);
using MPI_Grequest_query_function = int(void*, MPI_Status*);
using MPI_Grequest_free_function = int(void*);
using MPI_Grequest_cancel_function = int(void*, int);

// NOLINTEND(readability-identifier-naming)
