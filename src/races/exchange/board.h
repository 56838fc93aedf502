#pragma once

#include "races/exchange/host_mpi.h"
#include "races/model/timeline.h"

namespace transom::races {

/// The checkers' own window, for what a rank must learn without its peer's help. Clocks pass through its
/// *slots* from whoever releases a lock or writes a flag to whoever takes or reads it. Several of those may
/// share a slot, which orders more than the program does. Ranks are those of MPI_COMM_WORLD. Needs the
/// checker's lock.
class Board {
 public:
  struct Slot {
    int rank;
    int index;

    // NOLINTNEXTLINE(modernize-use-nullptr): a false alarm.
    friend auto operator<=>(const Slot&, const Slot&) = default;
  };
  /// The indices of the slots that are not shared.
  enum Fixed : int {
    any_signal,    ///< Has all that were released to the rank's words.
    wide_signal,   ///< Those that count for each of its words.
    last_receive,  ///< The rank's own, for synchronous sends.
    last_send,     ///< The rank's own, for receives that cannot tell which message they have got.
    out_of_turn,   ///< Those of messages to the rank that may be matched with an older clock.
    fixed_slots,
  };

  /// Both are collective. `archive_bytes` are set aside on each rank, for it to fill and for others to read.
  Board(int rank, Timeline& timeline, std::size_t archive_bytes);
  void close();

  /// Consecutive keys get different slots.
  [[nodiscard]] Slot slot(int rank, std::uint64_t key) const noexcept {
    return {rank, fixed_slots + static_cast<int>(key % (slots_ - fixed_slots))};
  }

  /// The clock is in the slots when this returns.
  void publish(std::span<const Slot> slots, const VectorClock& clock);
  void release(std::initializer_list<Slot> slots) { publish(slots, timeline_.release()); }
  /// Makes no MPI call for the rank's own slots.
  void acquire(std::span<const Slot> slots);
  void acquire(std::initializer_list<Slot> slots) { acquire(std::span(slots)); }

  /// True for the first rank of the job that asks about `key`.
  bool is_first_to_claim(std::uint64_t key);

  [[nodiscard]] std::byte* archive() const noexcept {
    return reinterpret_cast<std::byte*>(memory_ + archive_at());
  }
  void read_archive(int rank, std::size_t offset, std::span<std::byte> into);

 private:
  static constexpr std::int64_t kClaims = 4096;

  [[nodiscard]] std::int64_t start_of(const Slot& slot) const noexcept {
    return kClaims + slot.index * width_;
  }
  [[nodiscard]] std::int64_t archive_at() const noexcept { return kClaims + slots_ * width_; }
  void flush(std::span<const Slot> slots);

  int rank_;
  Timeline& timeline_;
  std::int64_t width_;
  std::int64_t slots_;
  HandleSlot window_ = 0;
  Tick* memory_ = nullptr;  ///< The claims, the slots, and the archive.
  std::vector<Tick> fetched_;
};

}  // namespace transom::races
