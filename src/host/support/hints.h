#pragma once

#include <mpi.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/on_demand.h"
#include "mr/gpu/driver.h"

namespace transom::host {

/// The info keys of one window, with the values in use. Thread-safe.
///
/// Most are promises of the program's that Transom has no need of.
class Hints {
 public:
  struct Hint {
    const char* key;
    std::string value;
  };

  static const std::vector<const char*>& keys();
  /// The value of `keys()[row]`; empty if the key has none. No other thread may set a hint meanwhile.
  [[nodiscard]] const char* value(std::size_t row) const;
  [[nodiscard]] std::vector<Hint> all() const;
  [[nodiscard]] bool page_per_rank() const;
  [[nodiscard]] std::uint64_t alignment() const;
  [[nodiscard]] mr::MemoryRequest memory() const;
  [[nodiscard]] bool system_buffers_only() const;
  [[nodiscard]] bool single_elements() const;
  [[nodiscard]] bool same_op() const;
  /// Of notified RMA.
  [[nodiscard]] int max_counters() const;
  /// As bits of fabric::Order.
  [[nodiscard]] std::uint8_t accumulate_orders() const;

  /// Fixes what was decided when the window was created. The provider's name must outlive the window.
  void note_created(const char* provider) noexcept { provider_ = provider; }

  /// Takes the value if it is a valid one, and returns the one in use; null if the key has none.
  const char* set(std::string_view key, std::string_view text);
  void update(MPI_Info info);

 private:
  // Programs have thousands of windows, and set few hints. So all share one mutex.
  static inline std::mutex mutex_;
  OnDemand<std::map<std::size_t, std::string>> changed_;  ///< By row.
  const char* provider_ = nullptr;                        ///< Null until the window has been created.
};

}  // namespace transom::host
