#pragma once

#include <atomic>
#include <optional>

#include "base/settings.h"
#include "osc/context/host.h"
#include "osc/context/lazy_locks.h"
#include "osc/context/provider_atomics.h"
#include "osc/handlers/dispatcher.h"
#include "osc/tables/tables.h"
#include "progress/engine.h"

namespace transom::osc {

class Hangs;

/// Owns all that the windows of a process share. It is made with the first window and outlives the last.
class Runtime {
 public:
  Runtime(Settings settings, Host host);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  /// Zero if there is no MPI_COMM_WORLD.
  [[nodiscard]] int world_size() const noexcept { return host_.world_size; }
  [[nodiscard]] bool threads_multiple() const noexcept { return host_.threads_multiple; }
  [[nodiscard]] bool threads_call_mpi() const noexcept { return host_.threads_call_mpi; }
  [[nodiscard]] progress::Engine& engine() noexcept { return engine_; }
  [[nodiscard]] progress::Streams& streams() noexcept { return engine_.streams(); }
  [[nodiscard]] const mr::Heap& heap() const noexcept { return *host_.heap; }
  [[nodiscard]] LazyLocks& lazy_locks() noexcept { return lazy_locks_; }

  [[nodiscard]] Tables& tables() noexcept {
    TRANSOM_ASSERT(engine_locked());
    return tables_;
  }
  [[nodiscard]] Dispatcher& dispatcher() noexcept {
    TRANSOM_ASSERT(engine_locked());
    return *dispatcher_;
  }

  /// Takes `opened` as the process's network, unless there is one. Returns the one in use.
  progress::Network& use_network(std::unique_ptr<progress::Network> opened);

  /// Null unless the provider is to accumulate. Ask only after `use_network`.
  [[nodiscard]] const ProviderAtomics* provider_atomics() const noexcept {
    return atomics_ ? &*atomics_ : nullptr;
  }

  /// The settings that have been reported missing on some rank, as bits of Settings::given.
  std::atomic<std::uint32_t> settings_missed{0};
  Hangs* hangs = nullptr;  ///< Set by its constructor, before the first window.

 private:
  void start_trace() const;

  const Settings settings_;
  Host host_;
  std::mutex setup_mutex_;  ///< Guards `use_network`.
  std::optional<ProviderAtomics> atomics_;
  LazyLocks lazy_locks_;
  Tables tables_;
  std::optional<Dispatcher> dispatcher_;  ///< Made after the engine, which may call it to the last.
  progress::Engine engine_;
};

}  // namespace transom::osc
