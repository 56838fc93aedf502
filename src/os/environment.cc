#include "os/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <mutex>
#include <sstream>

namespace transom {
namespace {

struct Environment {
  std::deque<std::string> added;
  std::vector<char*> entries;
};

std::mutex mutex;

/// Never freed: another thread may be in getenv.
Environment& new_environment() {
  static auto& all = *new std::deque<Environment>;
  return all.emplace_back();
}

}  // namespace

// Not setenv, which frees the array that another thread's getenv may be reading.
ScopedDefaults::ScopedDefaults(const List& defaults) {
  const std::lock_guard lock(mutex);
  Environment& next = new_environment();
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) next.entries.push_back(*entry);
  for (const auto& [name, value] : defaults) {
    if (std::getenv(name) != nullptr) continue;
    next.entries.push_back(next.added.emplace_back(name + ('=' + value)).data());
    added_.push_back(name);
  }
  next.entries.push_back(nullptr);
  if (!added_.empty()) __atomic_store_n(&environ, next.entries.data(), __ATOMIC_RELEASE);
}

ScopedDefaults::~ScopedDefaults() {
  const std::lock_guard lock(mutex);
  for (const char* name : added_) ::unsetenv(name);
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  ::setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::filesystem::path> folders_in(const char* name) {
  std::vector<std::filesystem::path> folders;
  std::istringstream list(environment_value(name));
  for (std::string item; std::getline(list, item, ':');) folders.emplace_back(item.empty() ? "." : item);
  return folders;
}

}  // namespace transom
