#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "base/slot_table.h"
#include "datatype/cursor.h"
#include "osc/handlers/deferred_errors.h"
#include "osc/handlers/exposure.h"
#include "osc/protocol/status.h"

namespace transom::osc {

/// The rest of a buffer that is not contiguous, or not on the host.
struct Scatter {
  Cursor cursor;
  LayoutPtr layout;
  mr::Gpu* gpu = nullptr;
};

/// Where the data that a record asked for must go.
struct Read {
  const progress::Peer* peer = nullptr;
  Handle owner = Handle::none;  ///< Its Answers.
  std::uint64_t bytes = 0;
  Address address = 0;
  std::unique_ptr<Scatter> scatter{};  ///< If set, it replaces the address.
  RequestId request = RequestScope::current();
};

/// What a target has answered to one window of this process.
struct Answers {
  const progress::Peer* peer = nullptr;
  std::atomic<bool> failed{false};  ///< The peer has, or the window has given it up. Needs no lock.
  bool lock_denied = false;
  std::uint64_t lock_answers = 0;
  KeptErrors errors;
};

/// All that records can name. They do so by handle, so one that comes after its object has gone
/// finds nothing. Guarded by the engine's lock.
struct Tables {
  /// The one that the peer has sent last.
  Selection& selection_of(const progress::Peer& peer) {
    if (peer.index >= selections.size()) [[unlikely]]
      selections.resize(peer.index + 1);
    return selections[peer.index];
  }

  SlotTable<Exposure*> exposures;
  SlotTable<Answers*> answers;
  SlotTable<Read> reads;
  SlotTable<std::map<int, Finding>> inboxes;  ///< By the rank that was asked.
  std::vector<Selection> selections;
  Attachments allocated;  ///< The memory of all allocated windows.
};

}  // namespace transom::osc
