#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "mr/key.h"
#include "mr/shm/local_peer.h"
#include "osc/gpu/ipc_mapping.h"
#include "osc/origin/path_traits.h"
#include "osc/protocol/shared_state.h"
#include "osc/tables/notification_counters.h"

namespace transom::osc {

/// How this process takes a target's lock. Each has a file in osc/sync.
enum class LockMethod : std::uint8_t {
  frames,    ///< The target's engine takes it on request.
  shm,       ///< This process takes it in the target's SharedState.
  provider,  ///< This process takes it by fi_atomic, in the target's ProviderLock.
};

/// What an origin knows of a target's counters of notified RMA.
struct TargetCounters {
  std::uint64_t count = 0;
  NotificationCounter* mapped = nullptr;
  mr::View view{};
};

/// The ways to one target's memory; owns the mappings. TargetTable fills it in once. Any thread may read it
/// after acquiring `resolved`, or a fast limit that is not zero. Until then, the engine's lock guards
/// `lock_method`, `slot` and `key`, and the first two never change for a remote peer. So synchronisation by
/// frames needs no Part.
struct TargetPaths {
  // What Window::try_fast reads. `size` and `disp_unit` repeat the Part, to spare a pointer hop; a dynamic
  // window whose target checks each range has the largest size.
  std::atomic<std::uint64_t> fast_bytes{0};  ///< See FastLimits.
  std::atomic<std::uint64_t> fast_accumulate_bytes{0};
  std::uint64_t size = 0;
  std::uint64_t disp_unit = 1;
  std::optional<Address> mapped;  ///< The window's base as it is mapped here.
  fabric::Offload offloaded;      ///< As in `traits`.
  bool by_nic = false;            ///< Any of that.

  std::atomic<bool> resolved{false};
  LockMethod lock_method = LockMethod::frames;
  SharedState* shared_state = nullptr;  ///< Null unless it is mapped.
  LocalSlot* slot = nullptr;            ///< This process's, in `shared_state`.

  PathTraits traits;
  std::optional<mr::RemoteKey> key;
  std::unique_ptr<Error> key_failure;  ///< Set in place of `key` if the key that came was refused.
  std::unique_ptr<mr::RemoteKey>
      lock_key;  ///< For LockMethod::provider. Set at the first lock, under the engine's.
  mr::View shared_state_view;
  mr::View memory_view;
  std::unique_ptr<IpcMapping> ipc;  ///< For a local peer's memory on a GPU.
  std::atomic<const TargetCounters*> counters{
      nullptr};  ///< The Notifier owns them, and sets this at any time.
};

}  // namespace transom::osc
