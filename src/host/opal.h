// Calls that Open MPI 4.1 and 5 share. Version 5 installs no headers for them, so they are found by name.
#pragma once

namespace transom::host {

/// Makes the counters MPI_T performance variables.
void register_opal_counters();

}  // namespace transom::host
