#include "telemetry/counters.h"

namespace transom {

constinit const std::array<CounterName, kCounters> kCounterNames{{
    {"windows", "Windows created"},
    {"mapped_ops", "Operations on memory that is mapped here"},
    {"cma_ops", "Operations by cross-memory attach"},
    {"ipc_ops", "Operations by a GPU driver's IPC"},
    {"frame_ops", "Operations that the target's engine executes"},
    {"direct_ops", "Operations that the provider carries out"},
    {"mapped_bytes", "Bytes of the mapped operations"},
    {"cma_bytes", "Bytes of the operations by cross-memory attach"},
    {"ipc_bytes", "Bytes of the operations by a GPU driver's IPC"},
    {"frame_bytes", "Bytes of the operations in frames"},
    {"direct_bytes", "Bytes of the direct operations"},
    {"mapped_wait_ns", "Nanoseconds waited for other ranks' accumulates on mapped memory"},
    {"cma_wait_ns", "Nanoseconds waited for copies by cross-memory attach"},
    {"ipc_wait_ns", "Nanoseconds waited for copies by a GPU driver's IPC"},
    {"frame_wait_ns", "Nanoseconds waited for operations in frames"},
    {"direct_wait_ns", "Nanoseconds waited for direct operations"},
    {"sync_wait_ns", "Nanoseconds waited for locks, and for other ranks' calls"},
    {"fi_writes", "Calls of fi_write"},
    {"fi_reads", "Calls of fi_read"},
    {"fi_atomics", "Calls of fi_atomic"},
    {"gpu_copies", "Copies by a GPU's driver"},
    {"frames_sent", "Frames sent"},
    {"pmix_lookups", "Always zero: addresses travel in the host MPI's gather"},
    {"part_lookups", "Times that a rank was asked for its part of a large window"},
    {"stale_completions", "Completions that named no operation in flight"},
    {"dropped_frames", "Messages dropped as foreign or malformed"},
    {"registrations", "Calls of fi_mr_reg"},
    {"registration_hits", "Registrations that were found in the cache, under Transom's own monitor"},
    {"registration_failures", "Registrations that the provider refused"},
    {"providers_passed_over", "Providers that did not open on all ranks"},
    {"wakeups", "Times that traffic woke the progress thread"},
    {"late_wakeups", "Times that the progress thread slept out its time, and then found traffic"},
    {"helped_bytes", "Bytes that this rank has copied for local peers' large puts and gets"},
    {"confirming_reads", "Further calls of fi_read, which only show that earlier writes have arrived"},
    {"connections", "Peers that this rank has addressed through the provider"},
    {"notifications", "Notifications sent"},
    {"gpu_flushes", "Times that a GPU's driver has flushed what the NIC wrote for this rank's gets"},
}};

Fields Counters::fields() const {
  Fields fields;
  for (std::size_t i = 0; i < kCounters; ++i) fields.add(kCounterNames[i].name, values_[i].load());
  return fields;
}

}  // namespace transom
