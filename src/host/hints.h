#pragma once

#include <mpi.h>

#include <string>
#include <string_view>
#include <vector>

namespace transom::host {

/// The info keys of one window, with the values in use. Not thread-safe.
///
/// All but alloc_shared_noncontig are promises of the program's that Transom has no need of.
class Hints {
 public:
  struct Hint {
    const char* key;
    std::string value;
    bool (*accepts)(std::string_view value);  ///< Null if the program cannot change it any more.
  };

  /// The defaults, changed by `info` unless that is null.
  explicit Hints(MPI_Info info);

  [[nodiscard]] const std::vector<Hint>& all() const noexcept { return hints_; }
  [[nodiscard]] bool page_per_rank() const noexcept;

  /// Fixes what was decided when the window was created.
  void note_created(std::string provider);

  /// Takes the value if it is a valid one, and gives the one in use; null for an unknown key.
  const char* set(std::string_view key, std::string_view value);
  void update(MPI_Info info);

 private:
  std::vector<Hint> hints_;
};

}  // namespace transom::host
