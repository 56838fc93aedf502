#pragma once

#include <mpi.h>

namespace transom::host {

/// See transom_interface::list_runs.
int list_runs(MPI_Datatype type, MPI_Count count, void* list) noexcept;

}  // namespace transom::host
