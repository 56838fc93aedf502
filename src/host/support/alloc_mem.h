// MPI_Alloc_mem and MPI_Free_mem, for both adapters. They need no window, and start nothing.
#pragma once

#include <mpi.h>

#include <memory>

#include "host/support/startup.h"
#include "mr/shm/heap.h"

namespace transom::host {

/// The process's heap. It is never destroyed, since programs use its memory until they end.
const std::shared_ptr<mr::Heap>& heap();

/// Returns null if the call is the host MPI's to serve, or to refuse. `heap()->release` frees the memory.
void* alloc_mem(MPI_Aint bytes, MPI_Info info, const SettingSource& source) noexcept;

}  // namespace transom::host
