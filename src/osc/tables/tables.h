#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "base/slot_table.h"
#include "datatype/cursor.h"
#include "osc/protocol/status.h"
#include "osc/tables/deferred_errors.h"
#include "osc/tables/exposure.h"
#include "osc/tables/kept_leases.h"

namespace transom::osc {

/// The rest of a buffer that is not contiguous, or not in system memory.
struct Scatter {
  Cursor cursor;
  LayoutPtr layout;
  mr::Gpu* gpu = nullptr;
};

/// Where the data that a record asked for must go.
struct PendingRead {
  const progress::Peer* peer = nullptr;
  Handle owner = Handle::none;  ///< The ReplyState of the Channel that asked.
  std::uint64_t bytes = 0;
  Address address = 0;
  std::unique_ptr<Scatter> scatter{};  ///< If set, `address` is not used.
  RequestId request = RequestScope::current();
};

/// What a target has answered to one window of this process.
struct ReplyState {
  const progress::Peer* peer = nullptr;
  std::atomic<bool> failed{false};  ///< The peer has failed, or the window has given it up. Needs no lock.
  bool lock_denied = false;
  std::uint64_t lock_replies = 0;
  DeferredErrors errors;
  std::unique_ptr<KeptLeases> leases;  ///< Null until the first is asked for.
};

/// All that records can name. Records name objects by handle, so one that comes after its object has gone
/// finds nothing. Guarded by the engine's lock.
struct Tables {
  /// The Selection that the peer has sent last.
  Selection& selection_of(const progress::Peer& peer) {
    if (peer.index >= selections.size()) [[unlikely]]
      selections.resize(peer.index + 1);
    return selections[peer.index];
  }

  /// Null if the window has been freed.
  [[nodiscard]] Exposure* exposure_of(Handle window) noexcept {
    Exposure** exposure = exposures.find(window);
    return exposure != nullptr ? *exposure : nullptr;
  }

  SlotTable<Exposure*> exposures;
  SlotTable<ReplyState*> replies;
  SlotTable<PendingRead> reads;
  SlotTable<std::map<int, StatusReply>> inboxes;  ///< By the rank that was asked.
  std::vector<Selection> selections;
  Attachments allocated;  ///< The memory of all allocated windows.
};

}  // namespace transom::osc
