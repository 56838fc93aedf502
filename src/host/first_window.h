#pragma once

#include "host/process.h"

namespace transom::host {

/// The first step of a communicator's first window. Returns when all ranks have come, and reports a stall
/// meanwhile, unless `process` is null.
void await_all_ranks(MPI_Comm comm, Process* process);

}  // namespace transom::host
