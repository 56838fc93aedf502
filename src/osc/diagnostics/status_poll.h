#pragma once

#include <map>
#include <vector>

#include "osc/diagnostics/rank_lookup.h"
#include "osc/protocol/status.h"

namespace transom::osc {

/// Puts one StatusQuery to the engines of some ranks of a window, a few at a time. It never blocks, and its
/// whole life needs the engine's lock.
class StatusPoll {
 public:
  StatusPoll(Runtime& runtime, std::vector<int> ranks, const StatusQuery& query);
  StatusPoll(const StatusPoll&) = delete;
  StatusPoll& operator=(const StatusPoll&) = delete;
  ~StatusPoll() { runtime_.tables().inboxes.erase(query_.inbox); }

  /// Asks the next ranks. True once all have answered, or have had time enough.
  bool advance(Lock& lock, RankLookup& lookup);
  /// Asks no more ranks.
  void cut_short() { ranks_.resize(asked_); }

  [[nodiscard]] std::span<const int> asked() const noexcept { return {ranks_.data(), asked_}; }
  /// Null if the rank has not answered.
  [[nodiscard]] const StatusReply* reply(int rank) const;

 private:
  [[nodiscard]] std::map<int, StatusReply>& inbox() const {
    return *runtime_.tables().inboxes.find(query_.inbox);
  }
  void ask(int rank, RankLookup::Entry entry, bool own);

  Runtime& runtime_;
  std::vector<int> ranks_;
  StatusQuery query_;
  std::size_t asked_ = 0;
  std::size_t expected_ = 0;
  Duration deadline_{};
};

}  // namespace transom::osc
