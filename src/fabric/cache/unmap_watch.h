#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>

namespace transom::fabric {

/// Learns from the kernel, by userfaultfd, when watched addresses lose their pages: by munmap, mremap,
/// madvise, brk or a new mapping on top. The watch patches no function and handles no page fault.
/// Thread-safe.
///
/// A thread that unmaps watched memory waits until this watch's thread has read the event. That thread
/// therefore takes no lock and allocates nothing: it only appends to a log. The thread is never stopped,
/// since a forked child's copy of the descriptor would keep the events coming.
class UnmapWatch {
 public:
  struct Range {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
  };

  /// The process's only watch. Null if the kernel does not allow one; that takes Linux 5.11, and 6.10 on
  /// aarch64.
  static UnmapWatch* instance();

  /// False if the range cannot be watched, as in a file's mapping, whose pages can go without an event.
  bool watch(Range range);

  /// True if nothing has happened to the watched range that `report` has not told of.
  [[nodiscard]] bool intact(Range range) const noexcept;

  /// Calls `on_loss` for each range that has lost its pages since the last call. False if none has.
  bool report(const std::function<void(Range)>& on_loss);

 private:
  struct Entry {
    std::atomic<std::uintptr_t> begin{0};
    std::atomic<std::uintptr_t> end{0};
  };
  /// Mappings that were registered when the log had this length, or a range that could not be.
  struct Known {
    Range range;
    std::uint64_t since = 0;
    bool watched = false;
  };

  explicit UnmapWatch(int descriptor) noexcept : descriptor_(descriptor) {}

  [[nodiscard]] std::optional<Range> register_mappings(Range range) const;
  void read_events() noexcept;
  [[nodiscard]] Range entry(std::uint64_t index) const noexcept;
  [[nodiscard]] bool untouched(Range range, std::uint64_t since) const noexcept;

  const int descriptor_;
  std::array<Entry, 256> log_;            ///< The newest entries.
  std::atomic<std::uint64_t> length_{0};  ///< Of the whole log.
  std::atomic<bool> reading_{false};      ///< An event may have been read, and not be in the log yet.
  std::atomic<std::uint64_t> reported_{0};
  std::mutex report_mutex_;
  std::mutex watch_mutex_;  ///< Guards the next two.
  std::array<Known, 32> recent_;
  std::size_t next_recent_ = 0;
};

}  // namespace transom::fabric
