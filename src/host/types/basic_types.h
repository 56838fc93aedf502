// The layouts of MPI's predefined datatypes.
#pragma once

#include <mpi.h>

#include <functional>
#include <utility>
#include <vector>

#include "datatype/layout.h"

namespace transom::host {

/// The layouts of MPI's named datatypes, as far as the host MPI has them. `usable` tells that without raising
/// an error, unless it is empty.
std::vector<std::pair<MPI_Datatype, LayoutPtr>> named_layouts(
    const std::function<bool(MPI_Datatype)>& usable);

/// The layout of a predefined datatype that is not among those: one from MPI_Type_create_f90_*, whose
/// `precision` is given, or the host MPI's own. One that is unknown can be moved and replaced, but not
/// reduced.
LayoutPtr other_predefined_layout(MPI_Datatype type, int combiner, int precision);

std::int64_t extent_of(MPI_Datatype type);

}  // namespace transom::host
