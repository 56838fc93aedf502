// The program's loads and stores, on their way from whatever has seen them to the checker.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "datatype/layout.h"

namespace transom::races {

/// Adjacent loads, or stores, of one instruction.
struct Touch {
  /// Return addresses, the innermost first, and then zeros. The first is just past the instruction's start.
  using Frames = std::array<std::uintptr_t, 8>;

  Bounds bytes;
  Frames frames;
  std::uint8_t width;  ///< Of one of them; zero for a whole range, as memcpy has.
  std::uint8_t strand;
  bool writes;
  bool repeats;         ///< The instruction's last load was of the same address.
  bool recurs = false;  ///< Some came after the next Touch had begun.
};

/// Any thread may add, also from a signal handler, unless that has interrupted one of these functions.
class TouchLog {
 public:
  /// Counts the ranges of interest by their pages, so that `may_matter` needs no lock.
  void count_pages(const Bounds& range, int change) noexcept;
  [[nodiscard]] bool may_matter(const Bounds& bytes) const noexcept;

  /// False if the log is full.
  bool add(Touch touch) noexcept;
  /// Replaces `touches` by all that have been added.
  void take(std::vector<Touch>& touches);

  /// For loads and stores that nothing has seen. `take_unseen` tells of them once.
  void note_unseen() noexcept { unseen_.store(true, std::memory_order_relaxed); }
  bool take_unseen() noexcept { return unseen_.exchange(false, std::memory_order_relaxed); }

 private:
  static constexpr int kPageBits = 12;
  static constexpr std::size_t kPages = 16384;
  static constexpr std::size_t kCapacity = 16384;

  /// What an instruction did last.
  struct Recent {
    std::uintptr_t instruction;
    Address address;
    std::size_t index;
  };

  std::array<std::atomic<std::uint32_t>, kPages> pages_{};
  std::atomic<bool> unseen_{false};
  std::atomic_flag busy_{};
  std::size_t count_ = 0;
  std::array<Recent, 251> recent_{};
  std::array<Touch, kCapacity> touches_{};
};

inline constinit TouchLog touch_log;

}  // namespace transom::races
