#pragma once

#include <map>
#include <set>
#include <string>

#include "base/clock.h"
#include "base/settings.h"
#include "races/model/interval_index.h"

namespace transom::races {

/// Decides which memory is watched, by which means, and for how long. A trap costs microseconds, so each
/// place in the program gets a few thousand, and all together a share of the time. Needs the checker's lock.
class Watch {
 public:
  /// An `instrumented` program reports its loads and stores itself.
  explicit Watch(bool instrumented);

  /// A range may be added more than once.
  void add(const Bounds& range);
  void remove(const Bounds& range);

  /// For the end of an MPI call, whose `place` is any number that tells it from others. If this returns true,
  /// the thread must call traps::arm.
  bool plan(std::uint64_t place);
  /// For the start of the next one.
  void charge() noexcept;

  [[nodiscard]] bool is_instrumented() const noexcept { return instrumented_; }
  /// How loads and stores are seen: "tsan", "keys", "steps" or "none".
  [[nodiscard]] const char* means() const noexcept { return means_; }
  /// Why not by better means. Empty if there are none.
  [[nodiscard]] const std::string& obstacle() const noexcept { return obstacle_; }

 private:
  using Key = std::pair<Address, Address>;
  struct Pages {
    int users = 0;
    std::optional<IntervalIndex<Bounds>::Position> keyed;
  };
  struct Account {
    std::int64_t calls = 0;
    std::int64_t traps = 0;
  };

  void prepare_thread();
  [[nodiscard]] std::int64_t allowance(Account& account) const noexcept;
  void assign_keys(Account& account);
  [[nodiscard]] bool may_have_key(const Bounds& pages) const noexcept;

  const char* means_ = "none";
  std::string obstacle_;
  std::optional<Duration> trap_time_;  ///< Unset if there are no traps.
  Time started_ = Clock::now();
  Duration first_credit_ = with_row_from_environment("races_watch").races_watch;
  Duration spent_{};
  std::map<Key, Pages> pages_;
  std::set<Key> untried_;        ///< Those of `pages_` that may yet get the key.
  IntervalIndex<Bounds> keyed_;  ///< Those that have it.
  std::set<Key> stacks_;         ///< Memory that the kernel uses on a thread's behalf.
  std::vector<Account> accounts_{16381};
  bool instrumented_;
};

}  // namespace transom::races
