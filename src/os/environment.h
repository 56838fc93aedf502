#pragma once

#include <string>
#include <utility>
#include <vector>

namespace transom {

/// Sets environment variables for a scope, for a library that has no other way of being
/// configured. A variable that is already set is left alone, and none is left behind.
class ScopedDefaults {
 public:
  using List = std::vector<std::pair<const char*, std::string>>;

  explicit ScopedDefaults(const List& defaults);
  ScopedDefaults(const ScopedDefaults&) = delete;
  ScopedDefaults& operator=(const ScopedDefaults&) = delete;
  ~ScopedDefaults();

 private:
  std::vector<const char*> added_;
};

/// Empty if the variable is not set.
std::string environment_value(const char* name);

}  // namespace transom
