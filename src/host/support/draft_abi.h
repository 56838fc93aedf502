// Intel MPI 2021.17 follows a draft of the standard's ABI, in which a few constants have other values.
#pragma once

#include <mpi.h>

#include "os/shared_library.h"

namespace transom::host {

#ifdef TRANSOM_ABI_STANDARD

inline constexpr auto kDraftErrorsReturn = MPI_Errhandler{0x142};

/// The first error handler of files is always MPI_ERRORS_RETURN, so the first call must come right after MPI
/// has started.
inline bool follows_draft_abi() {
  static const bool follows = [] {
    constexpr unsigned long kFileNull = 0x118;
    MPI_Errhandler of_files{};
    auto* get = loaded_function<int(unsigned long, MPI_Errhandler*)>("PMPI_File_get_errhandler");
    return get != nullptr && get(kFileNull, &of_files) == MPI_SUCCESS && of_files == kDraftErrorsReturn;
  }();
  return follows;
}

inline MPI_Errhandler errors_return() { return follows_draft_abi() ? kDraftErrorsReturn : MPI_ERRORS_RETURN; }
/// MPI 4's MPI_ERRORS_ABORT, which changes places with MPI_ERRORS_RETURN.
inline MPI_Errhandler errors_abort() { return follows_draft_abi() ? MPI_ERRORS_RETURN : kDraftErrorsReturn; }

#else

inline bool follows_draft_abi() { return false; }
inline MPI_Errhandler errors_return() { return MPI_ERRORS_RETURN; }
#ifdef TRANSOM_ABI_MPICH
inline MPI_Errhandler errors_abort() { return 0x54000003; }
#endif

#endif

/// For one of the three combiners of Fortran's parameterized types, which the draft has in another order.
inline int final_f90_combiner(int combiner) {
  if (!follows_draft_abi()) return combiner;
  return combiner == MPI_COMBINER_F90_REAL ? MPI_COMBINER_F90_INTEGER : combiner - 1;
}

}  // namespace transom::host
