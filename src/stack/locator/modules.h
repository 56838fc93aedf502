#pragma once

#include <string>
#include <vector>

#include "stack/locator/snapshot.h"

struct Dwfl;

namespace transom::locator {

/// A process's program and libraries, as libdw reads them. They are kept until the locator ends.
class Modules {
 public:
  explicit Modules(pid_t process);
  Modules(const Modules&) = delete;
  Modules& operator=(const Modules&) = delete;

  /// An address within the instruction that each frame is at, the innermost first.
  std::vector<std::uint64_t> unwind(const Snapshot& snapshot);

  // Each is empty if it is not known.
  [[nodiscard]] std::string file_at(std::uint64_t address) const;
  [[nodiscard]] std::string function_at(std::uint64_t address) const;
  /// `file:line`, else `function+offset` or `binary+offset`.
  [[nodiscard]] std::string site_at(std::uint64_t address) const;

 private:
  Dwfl* dwfl_;
  const Snapshot* unwinding_ = nullptr;
};

}  // namespace transom::locator
