// Calls that Open MPI 4.1 and 5 share. Version 5 installs no headers for them, so they are found by name.
#pragma once

namespace transom::host {

/// From mca_base_var.h.
inline constexpr int kLevelUserBasic = 0;

/// Makes the counters MPI_T performance variables.
void register_opal_counters();

}  // namespace transom::host
