#include "races/exchange/board.h"

#include "base/settings.h"

namespace transom::races {

Board::Board(int rank, Timeline& timeline, std::size_t archive_bytes)
    : rank_(rank),
      timeline_(timeline),
      width_(static_cast<std::int64_t>(timeline.width())),
      slots_(std::clamp<std::int64_t>(static_cast<std::int64_t>(kMiB / sizeof(Tick)) / width_, 64, 4096)) {
  call<"PMPI_Win_allocate">(archive_at() * sizeof(Tick) + archive_bytes, int{sizeof(Tick)}, abi.MPI_INFO_NULL,
                            abi.MPI_COMM_WORLD, &memory_, &window_);
  call<"PMPI_Win_set_name">(window_, kCheckerWindowName);
  std::fill_n(memory_, archive_at(), 0);
  call<"PMPI_Win_lock_all">(abi.MPI_MODE_NOCHECK, window_);
  call<"PMPI_Barrier">(abi.MPI_COMM_WORLD);
}

void Board::close() {
  call<"PMPI_Win_unlock_all">(window_);
  call<"PMPI_Win_free">(&window_);
}

void Board::flush(std::span<const Slot> slots) {
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (i == 0 || slots[i].rank != slots[i - 1].rank) call<"PMPI_Win_flush">(slots[i].rank, window_);
  }
}

void Board::publish(std::span<const Slot> slots, const VectorClock& clock) {
  const auto count = static_cast<int>(width_);
  for (const Slot& slot : slots) {
    call<"PMPI_Accumulate">(clock.data(), count, abi.MPI_INT64_T, slot.rank, start_of(slot), count,
                            abi.MPI_INT64_T, abi.MPI_MAX, window_);
  }
  flush(slots);
}

void Board::acquire(std::span<const Slot> slots) {
  const auto count = static_cast<int>(width_);
  fetched_.resize(slots.size() * width_);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].rank == rank_) {
      for (int j = 0; j < count; ++j)
        fetched_[i * width_ + j] = __atomic_load_n(memory_ + start_of(slots[i]) + j, __ATOMIC_ACQUIRE);
      continue;
    }
    call<"PMPI_Get_accumulate">(nullptr, 0, abi.MPI_INT64_T, &fetched_[i * width_], count, abi.MPI_INT64_T,
                                slots[i].rank, start_of(slots[i]), count, abi.MPI_INT64_T, abi.MPI_NO_OP,
                                window_);
  }
  if (std::ranges::any_of(slots, [&](const Slot& slot) { return slot.rank != rank_; })) flush(slots);
  for (std::size_t i = 0; i < slots.size(); ++i)
    timeline_.acquire(std::span(fetched_).subspan(i * width_, width_));
}

/// A hash table on rank 0. Once that is crowded, each rank is the first.
bool Board::is_first_to_claim(std::uint64_t key) {
  constexpr std::uint64_t kMaxProbes = 32;
  const std::uint64_t mark = key | 1;
  const std::uint64_t empty = 0;
  for (std::uint64_t probe = 0; probe < kMaxProbes; ++probe) {
    std::uint64_t found = 0;
    call<"PMPI_Compare_and_swap">(&mark, &empty, &found, abi.MPI_UINT64_T, 0, (key + probe) % kClaims,
                                  window_);
    call<"PMPI_Win_flush">(0, window_);
    if (found == empty || found == mark) return found == empty;
  }
  return true;
}

void Board::read_archive(int rank, std::size_t offset, std::span<std::byte> into) {
  const auto count = static_cast<int>(into.size());
  call<"PMPI_Get">(into.data(), count, abi.MPI_BYTE, rank, archive_at() + offset / sizeof(Tick), count,
                   abi.MPI_BYTE, window_);
  call<"PMPI_Win_flush">(rank, window_);
}

}  // namespace transom::races
