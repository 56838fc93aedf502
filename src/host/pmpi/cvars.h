#pragma once

#include <string>

#include "base/settings.h"
#include "host/shim/entries.h"

namespace transom::host::pmpi {

/// Makes the settings MPI_T control variables, numbered after the host's own: MPICH has no call to
/// register one, and their number never changes.
void connect_cvars(transom_entries& entries);

/// What was last written to the setting's control variable, or else its value in the environment.
std::string cvar_value(const Setting& setting);

}  // namespace transom::host::pmpi
