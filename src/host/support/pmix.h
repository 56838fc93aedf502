// What the launcher tells: the job's name, this process's rank, and the deaths of other ranks.
#pragma once

#include <memory>

#include "osc/context/host.h"

namespace transom::host {

/// Returns null unless the host MPI has connected to a PMIx server.
std::unique_ptr<osc::Launcher> find_pmix();

/// This process's rank as its launcher announces it, for when MPI_COMM_WORLD cannot be asked.
int launcher_rank() noexcept;

}  // namespace transom::host
