#pragma once

#include <functional>
#include <string>

#include "base/clock.h"
#include "progress/peer.h"

namespace transom::progress {

/// Gives a window's current name. It may call the host, so the engine's lock must not be held.
using WindowName = std::function<std::string()>;

/// What a thread waits for, for the report if that takes long.
struct Wait {
  const char* what;
  const Peer* peer;  ///< Null if there is no single one. If it fails, so does the wait.
  const WindowName& window;
};

/// Logs a wait that goes on.
void report_stall(Fields fields, Duration waited, const char* what);

/// What a waiting thread does between polls, without the engine's lock.
class Waiter {
 public:
  Waiter(const Wait& wait, Duration warn_after, const std::function<void()>& drive_host) noexcept
      : wait_(wait), warn_after_(warn_after), drive_host_(drive_host) {}

  void pause(Time now, bool worked);

 private:
  const Wait& wait_;
  Duration warn_after_;
  const std::function<void()>& drive_host_;
  Time start_;
  Time next_host_poll_;
};

}  // namespace transom::progress
