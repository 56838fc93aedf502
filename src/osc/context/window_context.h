#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "osc/context/comm_context.h"
#include "osc/context/runtime.h"

namespace transom::osc {

using progress::Lock;

class Target;

/// Gives a window's current name. It may call the host, so the engine's lock must not be held.
using WindowName = std::function<std::string()>;

/// What the targets of one window have in common.
struct WindowContext {
  Runtime& runtime;
  const CommContext& comm;
  WindowName name;
  int rank;
  /// Gives a rank's Target, and needs the engine's lock. It lets go of that for a first contact.
  std::function<Target&(Lock&, int)> reach;
  Handle window = Handle::none;  ///< Of its Exposure.
  std::string known_name{};      ///< For statistics and traces. Needs the engine's lock.

  /// The targets with operations that are not known to be complete. Needs the engine's lock.
  std::vector<Target*> dirty{};
  std::atomic<bool> any_dirty{false};
  /// Some target may have been given up on another rank's account.
  std::atomic<bool> any_blameless{false};
  /// Those that the program relies on, as bits of fabric::Order.
  std::atomic<std::uint8_t> accumulate_orders{fabric::kAllOrders};
};

/// Lets go of a lock for a scope.
class Unlocked {
 public:
  explicit Unlocked(Lock& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }

 private:
  Lock& lock_;
};

}  // namespace transom::osc
