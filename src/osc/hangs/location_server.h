#pragma once

#include <list>
#include <map>

#include "osc/context/runtime.h"
#include "osc/hangs/worker.h"
#include "osc/protocol/location.h"
#include "stack/locate.h"

namespace transom::osc {

/// A wait of this process's, as other ranks are told of it.
struct OpenWait {
  const char* call = nullptr;
  StackId stack{};
  int awaited = kNoRank;
  std::uint64_t barrier = 0;
  std::uint64_t collective = 0;
  Time seen = Time::max();  ///< A loop of tests may end unannounced, so its wait counts only for a moment.
};

/// Tells other ranks where this one is, and files the replies to its own queries; protocol/location.h lists
/// the messages. Guarded by the engine's lock.
class LocationServer {
 public:
  using Inbox = std::map<int, LocationReply>;

  /// The calling thread is the one that is looked at, unless another is in MPI.
  explicit LocationServer(Runtime& runtime);

  /// Ignores messages of other protocols.
  void on_message(progress::Peer& from, Bytes message);
  /// A null asker is this process.
  void on_query(progress::Peer* asker, const LocationQuery& query);

  /// Has the places of new stacks written to the trace, in the background. Needs no lock.
  void trace_sites();

  std::list<OpenWait> waits;  ///< The oldest first.
  SlotTable<Inbox> inboxes;
  Worker worker;  ///< Runs the locator. Its owner finishes it, with the lock free.

 private:
  struct Asker {
    progress::Peer* peer;
    LocationReply reply;
  };
  struct Claim {
    Time time;
    const progress::Peer* peer;
  };

  [[nodiscard]] const OpenWait* current_wait() const;
  bool grant(const progress::Peer* asker, const LocationQuery& query);
  [[nodiscard]] std::uint64_t digest(const LocationQuery& query) const;
  void reply(Asker asker);
  void look();

  Runtime& runtime_;
  const ProgramThread thread_ = ProgramThread::current();
  std::map<std::uint64_t, Claim> claims_;  ///< By topic.
  std::vector<Asker> askers_;              ///< Of the look that is under way.
  Place place_;
  Time looked_;
  std::atomic<std::uint32_t> traced_{0};  ///< The last stack that `trace_sites` has dealt with.
  std::atomic<std::uint64_t> traced_at_{
      0};  ///< The trace's rare events by the time that all were written last.
};

}  // namespace transom::osc
