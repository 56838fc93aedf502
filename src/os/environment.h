#pragma once

#include <filesystem>
#include <optional>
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

/// Replaces one variable for a scope. Unlike ScopedDefaults, not safe beside another thread's getenv.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// Empty if the variable is not set.
std::string environment_value(const char* name);

/// The items of a search path, such as PATH.
std::vector<std::filesystem::path> folders_in(const char* name);

}  // namespace transom
