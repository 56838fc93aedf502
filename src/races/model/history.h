#pragma once

#include <array>
#include <list>
#include <unordered_map>

#include "races/model/access.h"
#include "races/model/interval_index.h"

namespace transom::races {

/// The completed accesses to this rank's windows that a later one may still race with. They may be added in
/// any order. Needs the checker's lock.
class History {
 public:
  /// Beyond `max_bytes`, the oldest accesses are dropped.
  History(RaceHandler report, std::size_t max_bytes) : report_(std::move(report)), max_bytes_(max_bytes) {}

  void add(Access access);

  /// A race with an operation that may be a signal is held back, since the access which shows that it is one
  /// may not have arrived yet. This reports those that are still races: `all`, or only those of the window
  /// that has `ended` and those that have been held since before the last call.
  void settle(bool all, WindowId ended = 0);
  /// Forgets the accesses for which `passed` says that nothing more can race with them.
  void prune(const std::function<bool(const Access&)>& passed);

  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  /// How many accesses were forgotten too early, or not compared with all others.
  [[nodiscard]] std::uint64_t dropped() const noexcept { return dropped_; }
  /// How many conflicts were taken for signalling.
  [[nodiscard]] std::uint64_t signals() const noexcept { return signals_; }

 private:
  using Index = IntervalIndex<const Access*>;
  struct Entry {
    Access access;
    std::uint64_t series;
    Index::Position position{};
  };
  using Entries = std::list<Entry>;
  struct Suspect {
    Access a;
    Access b;
    Bounds bytes;
    bool waited = false;
  };

  void compare(const Access& access);
  void consider(const Access& a, const Access& b, const Bounds& bytes);
  [[nodiscard]] bool is_signalling(const Access& write, const Access& other, const Bounds& bytes) const;
  void make_room_in_series(const Access& access, std::uint64_t series);
  void erase(Entries::iterator entry);

  RaceHandler report_;
  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  Entries entries_;               ///< The oldest first.
  std::array<Index, 2> indices_;  ///< Of reads, and of writes.
  /// A series is one agent's accesses to the same bytes from the same site.
  std::unordered_map<std::uint64_t, std::vector<Entries::iterator>> series_;
  std::map<std::array<int, 4>, Suspect> suspects_;  ///< By agents and sites.
  std::uint64_t dropped_ = 0;
  std::uint64_t signals_ = 0;
};

}  // namespace transom::races
