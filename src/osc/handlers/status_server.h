#pragma once

#include "osc/handlers/global_lock_server.h"
#include "osc/handlers/lock_server.h"
#include "osc/protocol/status.h"

namespace transom::osc {

/// Tells a rank that has waited long what it is waiting for, and files the replies to this process's own
/// queries; protocol/status.h lists the messages. Guarded by the engine's lock.
class StatusServer {
 public:
  StatusServer(Tables& tables, progress::Streams& streams, LockServer& locks,
               GlobalLockServer& global_locks) noexcept
      : tables_(tables), streams_(streams), locks_(locks), global_locks_(global_locks) {}

  /// Takes a StatusQuery, a StatusReply or a Blame, and ignores anything else.
  void on_message(progress::Peer& from, Bytes message);

  /// Finds what keeps `asker` waiting, and frees the locks that dead ranks hold. A null asker is this
  /// process.
  StatusReply examine(const progress::Peer* asker, const StatusQuery& query);

 private:
  class Suspects;

  void examine_lock(Handle window, Exposure& exposure, Suspects& suspects, StatusReply& reply);
  void examine_global_lock(Exposure& exposure, Suspects& suspects, StatusReply& reply);
  void examine_provider_lock(const Exposure& exposure, Suspects& suspects, StatusReply& reply);
  void examine_accumulate(Exposure& exposure, Suspects& suspects);

  Tables& tables_;
  progress::Streams& streams_;
  LockServer& locks_;
  GlobalLockServer& global_locks_;
};

}  // namespace transom::osc
