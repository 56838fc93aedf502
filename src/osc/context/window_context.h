#pragma once

#include <atomic>
#include <string>

#include "osc/context/comm_context.h"
#include "osc/context/runtime.h"
#include "osc/context/window_spec.h"

namespace transom::osc {

/// What all parts of one window have in common. It is constant once the window exists, but where noted.
struct WindowContext {
  WindowContext(Runtime& of_process, const CommContext& of_comm, const WindowSpec& spec);

  [[nodiscard]] progress::Engine& engine() const noexcept { return runtime.engine(); }
  /// Ends a call on rank `target` that has had nothing to wait for. The engine's lock must be free.
  void poll_after_call_on(int target) const {
    target == rank ? engine().poll_for_write() : engine().poll_seldom();
  }

  Runtime& runtime;
  const CommContext& comm;
  const WindowName name;
  const int rank;
  const Flavor flavor;
  /// Null if CPUs do all of this window's accumulates.
  const ProviderAtomics* const provider_atomics;
  const bool provider_locks;   ///< See locks/lock_provider.h.
  const bool has_global_lock;  ///< See handlers/global_lock_server.h.
  const std::uint64_t fingerprint = comm.name_window();
  Handle window = Handle::none;  ///< Of the window's Exposure.
  std::string known_name;        ///< For statistics and traces. Changes under the engine's lock.
  /// The orders that the program relies on, as bits of fabric::Order. MPI_Win_set_info changes them.
  std::atomic<std::uint8_t> accumulate_orders{fabric::kAllOrders};
  /// The program promises that concurrent accumulates on one element have one operation. It changes likewise.
  std::atomic<bool> same_op{false};
  std::atomic<bool> is_checkers{false};  ///< See kCheckerWindowName. Set before the first operation.
};

}  // namespace transom::osc
