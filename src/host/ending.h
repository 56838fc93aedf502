// What Transom does at the start of MPI_Finalize, while the ranks can still talk.
#pragma once

#include "host/support/startup.h"

namespace transom::host {

/// For the end of MPI_Init. Has MPI_Finalize print the job's summary if that is wanted, and then call `last`.
int watch_for_finalize(std::string (*source)(const Setting&), void (*last)());

}  // namespace transom::host
