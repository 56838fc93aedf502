// The completion queue of a host MPI that uses libfabric itself, as a way into that MPI's progress loop.
//
// libfabric's calls are inline jumps through tables in its objects, and only fi_fabric is an import. So the
// host MPI's fi_fabric is caught, then that fabric's first fi_domain, then that domain's first fi_cq_open.
// Each of those two tables is put back as soon as it has been used.
#pragma once

namespace transom::fabric::host_queue {

/// Returns what the host MPI should call in place of `original`, its fi_fabric. For one thread, while the
/// host MPI starts.
void* catch_fabric(void* original) noexcept;

/// Has `hook` called before each fi_cq_read of that queue, until it is closed. False if there is no such
/// queue. Other threads may be reading meanwhile.
bool call_before_reads(void (*hook)());

}  // namespace transom::fabric::host_queue
