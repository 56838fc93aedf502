#pragma once

#include <mpi.h>

#include "os/shared_library.h"

namespace transom::host {

/// MPI_ERRORS_RETURN. Intel MPI 2021.17 follows a draft of the standard's ABI, in which that has another
/// value, but it is always the first error handler of files. Call this right after MPI has started, and later
/// at will.
inline MPI_Errhandler errors_return() {
#ifdef TRANSOM_ABI_STANDARD
  static const MPI_Errhandler handler = [] {
    constexpr auto kOfDraft = MPI_Errhandler{0x142};
    constexpr unsigned long kFileNull = 0x118;
    MPI_Errhandler of_files{};
    auto* get = loaded_function<int(unsigned long, MPI_Errhandler*)>("PMPI_File_get_errhandler");
    return get != nullptr && get(kFileNull, &of_files) == MPI_SUCCESS && of_files == kOfDraft
               ? kOfDraft
               : MPI_ERRORS_RETURN;
  }();
  return handler;
#else
  return MPI_ERRORS_RETURN;
#endif
}

}  // namespace transom::host
