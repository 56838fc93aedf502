#pragma once

#include "progress/peer/peer.h"

namespace transom::progress {

/// What the network needs from the streams above it.
class Listener {
 public:
  virtual void on_frame(Bytes frame) = 0;
  virtual void on_failure(Peer& peer, const Error& error) = 0;
  /// More of the peer's transfers can be posted.
  virtual void on_room(Peer& peer) = 0;
  virtual void send_control(Peer& peer, ControlMessage control, Bytes body) = 0;

 protected:
  ~Listener() = default;
};

}  // namespace transom::progress
