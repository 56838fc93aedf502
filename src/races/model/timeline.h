// Vector clocks. An *agent* is what has a component in them: a rank or, where the order among threads is
// followed, one of a rank's few *strands*. Strand 0 stands for all threads that have no other.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace transom::races {

using Tick = std::int64_t;
/// A tick for each agent, and then one for Timeline::lose_track.
using VectorClock = std::vector<Tick>;

/// Raises `clock` to `other`, and returns whether that has changed it.
bool join(VectorClock& clock, std::span<const Tick> other) noexcept;

struct Event {
  int agent = 0;
  Tick tick = INT64_MAX;  ///< By default, one that never happens.
};

/// An event, with all that precedes it.
struct Moment {
  [[nodiscard]] bool follows(const Event& other) const noexcept {
    return (other.agent == event.agent ? event.tick : (*known)[other.agent]) >= other.tick;
  }

  Event event;
  std::shared_ptr<const VectorClock> known;  ///< Shared by many, so its own agent's component may be old.
};

/// The clocks of this rank's strands. Needs the checker's lock.
class Timeline {
 public:
  Timeline(int rank, int ranks, int strands);

  [[nodiscard]] std::size_t width() const noexcept { return strands_.front().clock.size(); }
  [[nodiscard]] int strands() const noexcept { return static_cast<int>(strands_.size()); }
  [[nodiscard]] int rank_of(int agent) const noexcept { return agent / strands(); }

  /// Chooses the strand that the calling thread's following calls are about.
  static void select(int strand) noexcept { chosen = strand; }
  [[nodiscard]] static int selected() noexcept { return chosen; }

  /// The start of an access. No clock that has been released before follows it.
  Moment begin();
  /// The completion of one.
  Event end() noexcept;

  /// The clock to hand to another agent.
  const VectorClock& release() noexcept;
  /// As `release`, but later accesses may share their start with earlier ones.
  [[nodiscard]] const VectorClock& peek() const noexcept { return strands_[chosen].clock; }
  void acquire(std::span<const Tick> clock) noexcept;
  /// Acquires what another strand of this rank has done.
  void follow(int strand) noexcept;
  /// Changes whenever `peek` does.
  [[nodiscard]] std::uint64_t version() const noexcept { return strands_[chosen].version; }

  /// A strand other than 0 can begin accesses only between these two.
  void attach_thread() noexcept { ++strands_[chosen].threads; }
  void detach_thread() noexcept { --strands_[chosen].threads; }
  /// Lowers `floor` to what the other strands' next accesses will follow.
  void lower_to_other_strands(VectorClock& floor) const noexcept;

  /// For an order that cannot be followed. This strand, and all that acquire from it, are then `unsure`.
  void lose_track() noexcept;
  /// For an order that may come at any time from now on.
  void lose_track_for_good() noexcept { lost_for_good_ = true; }
  /// All ranks have just exchanged their clocks, so nothing is missing from them.
  void regain_track() noexcept { ++generation_; }
  [[nodiscard]] bool unsure() const noexcept { return lost_for_good_ || peek().back() > generation_; }

 private:
  struct Strand {
    VectorClock clock;
    std::shared_ptr<const VectorClock> snapshot{};
    std::uint64_t version = 0;
    int threads = 0;
    bool released = true;
  };

  [[nodiscard]] int agent() const noexcept { return first_agent_ + chosen; }

  static inline thread_local int chosen = 0;

  std::vector<Strand> strands_;
  int first_agent_;
  std::uint64_t versions_ = 0;
  Tick generation_ = 0;
  bool lost_for_good_ = false;
};

}  // namespace transom::races
