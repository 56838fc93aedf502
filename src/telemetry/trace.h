#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "stack/locate.h"
#include "telemetry/trace_format.h"

namespace transom::trace {

/// Writes this rank's trace, into a mapped file of fixed size, so that the trace outlives a kill. The newest
/// events replace the oldest. Thread-safe.
class Recorder {
 public:
  /// Makes the folder if need be. An earlier trace there is renamed. Throws if the file cannot be written.
  void open(const std::string& folder, std::uint64_t bytes, int rank, int ranks);
  void close() noexcept;
  [[nodiscard]] bool on() const noexcept { return on_.load(std::memory_order_relaxed); }

  /// Sets the event's number and time, and returns the number.
  std::uint64_t add(Ring ring, Event event) noexcept;
  /// The trace gets a wait at its start, since the one that matters most never ends. Zero if the trace is
  /// off.
  std::uint64_t begin_wait(WaitReason reason, Route route, int peer, Handle window, StackId stack) noexcept;
  void charge_wait(std::uint64_t number, int peer) noexcept;
  void end_wait(std::uint64_t number) noexcept;
  /// To be called a few times a second, so that the trace shows how long a hang has lasted.
  void note_alive() noexcept;
  void add_name(Handle window, std::string_view name) noexcept;
  /// How many have been written, and how many are kept.
  std::uint64_t rare_events() noexcept;
  [[nodiscard]] std::uint64_t rare_capacity() const noexcept { return rare_capacity_; }
  void add_place(StackId stack, const Place& place);

 private:
  void add_text(Event event, std::string_view text) noexcept;
  Event& slot(Ring ring, std::uint64_t number) noexcept;

  std::atomic<bool> on_{false};
  std::mutex mutex_;
  Header* header_ = nullptr;
  Time start_;
  std::uint64_t rare_capacity_ = 0;
};

inline constinit Recorder recorder;

}  // namespace transom::trace
