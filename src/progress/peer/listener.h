#pragma once

#include <functional>

#include "os/engine_lock.h"
#include "progress/peer/peer.h"

namespace transom::progress {

/// Work that takes too long for a poll, such as a registration. The polling thread does it afterwards, and it
/// releases the lock for its slow part.
using Deferred = std::function<void(Lock&)>;

/// What the network needs from the streams above it.
class Listener {
 public:
  virtual void on_frame(Bytes frame) = 0;
  virtual void on_failure(Peer& peer, const Error& error) = 0;
  /// More of the peer's transfers can be posted.
  virtual void on_room(Peer& peer) = 0;
  virtual void send_control(Peer& peer, ControlMessage control, Bytes body) = 0;
  virtual void defer(Deferred work) = 0;

 protected:
  ~Listener() = default;
};

}  // namespace transom::progress
