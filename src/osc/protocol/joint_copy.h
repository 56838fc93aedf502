// One large put or get within a node, copied by its origin and its target together:
//
//   origin -> target  offer_copy  only if the target is polling; never answered
//   origin            takes pieces from the front, and copies them as it would the whole
//   target            takes pieces from the back, and copies them by cross-memory attach
//   origin            waits for the piece that the target is in, if any, and closes the copy
//
// An offer that comes late finds its copy closed, so the origin never depends on the target's coming.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "base/bytes.h"

namespace transom::osc {

/// Deals out the pieces. It lies in the target's SharedState, and serves one origin at a time.
class JointCopy {
 public:
  static constexpr std::uint64_t kUnitBytes = 32 * kKiB;
  /// Bounds how long the target's engine does nothing else.
  static constexpr std::uint64_t kMaxBytes = 4 * kMiB;

  /// How fast the target copies, against the origin. Cross-memory attach may take five times as long as
  /// memcpy.
  enum class Pace : std::uint8_t { same, slower };

  /// In units. The copy's last unit may be short.
  struct Piece {
    std::uint8_t first;
    std::uint8_t count;

    [[nodiscard]] std::uint64_t offset() const noexcept { return first * kUnitBytes; }
    [[nodiscard]] std::uint64_t bytes(std::uint64_t of_copy) const noexcept {
      return std::min(count * kUnitBytes, of_copy - std::min(offset(), of_copy));
    }
  };

  // The origin's side.

  /// Returns the copy's serial number, or nothing if another copy is open. `bytes` is at most kMaxBytes.
  std::optional<std::uint32_t> open(std::uint64_t bytes, Pace pace) noexcept {
    State seen = state_.load();
    const auto units = static_cast<std::uint8_t>((bytes + kUnitBytes - 1) / kUnitBytes);
    const State opened{seen.serial + 1, 0, units, Phase::open, pace};
    if (seen.phase != Phase::closed || !state_.compare_exchange_strong(seen, opened)) return std::nullopt;
    return opened.serial;
  }

  std::optional<Piece> take_front() noexcept {
    for (State seen = state_.load(); seen.front != seen.back;) {
      State next = seen;
      const std::uint8_t count = seen.share(kUsualDivisor);
      next.front += count;
      if (state_.compare_exchange_weak(seen, next)) return Piece{seen.front, count};
    }
    return std::nullopt;
  }

  [[nodiscard]] bool target_is_copying() const noexcept { return state_.load().phase == Phase::helping; }

  /// False while the target is in a piece, or if it has given one back.
  bool try_close() noexcept {
    State seen = state_.load();
    return seen.front == seen.back && seen.phase != Phase::helping &&
           state_.compare_exchange_strong(seen, {seen.serial, 0, 0, Phase::closed, seen.pace});
  }

  /// For an origin that gives up on a target within a piece. Every call to the kernel that the target has not
  /// begun will fail, however late it comes, and the copy stays open for good.
  void cut_off() noexcept { std::atomic_ref(places_[0].iov_len).store(1); }

  // The target's side.

  /// What to give the kernel for the piece's place in the origin.
  std::span<iovec> guarded(iovec place) noexcept {
    places_[1] = place;
    return places_;
  }

  /// Each piece must be finished before the next is taken.
  std::optional<Piece> take_back(std::uint32_t serial) noexcept {
    for (State seen = state_.load();
         seen.serial == serial && seen.phase == Phase::open && seen.front != seen.back;) {
      State next = seen;
      const std::uint8_t count = seen.share(seen.pace == Pace::same ? kUsualDivisor : kSlowDivisor);
      next.back -= count;
      next.phase = Phase::helping;
      if (state_.compare_exchange_weak(seen, next)) return Piece{next.back, count};
    }
    return std::nullopt;
  }

  /// A piece that was not `copied` goes back to the origin, and the target gets no other.
  void finish(Piece piece, bool copied) noexcept {
    State seen = state_.load();
    while (!state_.compare_exchange_weak(
        seen, {seen.serial, seen.front, static_cast<std::uint8_t>(seen.back + (copied ? 0 : piece.count)),
               copied ? Phase::open : Phase::refused, seen.pace})) {
    }
  }

 private:
  // A piece is what is left, divided by one of these.
  static constexpr int kUsualDivisor = 3;
  static constexpr int kSlowDivisor = 8;

  enum class Phase : std::uint8_t { closed, open, helping, refused };

  /// The units from `front` up to `back` are still to be taken.
  struct alignas(8) State {
    std::uint32_t serial;
    std::uint8_t front;
    std::uint8_t back;
    Phase phase;
    Pace pace;

    /// Long pieces at first, for few system calls; short ones at the end, for both to finish together.
    [[nodiscard]] std::uint8_t share(int divisor) const noexcept {
      return std::max((back - front) / divisor, 1);
    }
  };
  static_assert(kMaxBytes / kUnitBytes <= UINT8_MAX && std::atomic<State>::is_always_lock_free);

  std::atomic<State> state_{};
  std::array<iovec, 2> places_{};  ///< The first has a null address, which is harmless while it is empty.
};

}  // namespace transom::osc
