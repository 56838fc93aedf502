#pragma once

#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "base/settings.h"
#include "osc/context/host.h"
#include "osc/context/provider_atomics.h"
#include "osc/handlers/dispatcher.h"
#include "osc/handlers/tables.h"
#include "progress/engine.h"

namespace transom::osc {

class Target;

/// All that the windows of a process share. It is made with the first window and outlives the last.
class Runtime {
 public:
  Runtime(Settings settings, Host host);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  /// Zero if it is not known.
  [[nodiscard]] int world_size() const noexcept { return host_.world_size; }
  [[nodiscard]] progress::Engine& engine() noexcept { return engine_; }

  // These need the engine's lock.
  [[nodiscard]] progress::Streams& streams() noexcept { return engine_.streams(); }
  [[nodiscard]] Tables& tables() noexcept { return tables_; }
  [[nodiscard]] Dispatcher& dispatcher() noexcept { return dispatcher_; }

  /// Takes `opened` as the process's network, unless it has one. Returns the one in use.
  progress::Network& use_network(std::unique_ptr<progress::Network> opened);

  /// Null unless the provider is to accumulate. Asked only after `use_network`.
  [[nodiscard]] const ProviderAtomics* provider_atomics() const noexcept {
    return atomics_ ? &*atomics_ : nullptr;
  }

  /// Locks that a thread has taken without waiting for the grant. Needs the engine's lock.
  struct LazyLock {
    std::thread::id thread;
    Target* target;
  };
  std::vector<LazyLock> lazy_locks;
  std::atomic<bool> any_lazy_lock{false};

  /// As Settings::given: those that have been reported missing on some rank.
  std::atomic<std::uint32_t> settings_missed{0};

 private:
  void start_trace() const;

  const Settings settings_;
  Host host_;
  std::mutex setup_mutex_;
  std::optional<ProviderAtomics> atomics_;
  Tables tables_;
  Dispatcher dispatcher_;
  progress::Engine engine_;
};

}  // namespace transom::osc
