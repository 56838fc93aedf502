#pragma once

#include <memory>

#include "osc/context/host.h"

namespace transom::host {

/// The launcher's PMIx store. Null unless the host MPI has connected to one.
std::unique_ptr<osc::Launcher> find_pmix();

/// This process's rank as its launcher announces it, for when MPI_COMM_WORLD cannot be asked.
int launcher_rank() noexcept;

}  // namespace transom::host
