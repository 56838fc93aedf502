// The log: one line of `name=value` pairs for each event, on standard error. Any thread may log.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"

namespace transom {

enum class LogLevel : std::uint8_t { error, warn, info, debug };

/// The `name=value` pairs of a log line. Values are quoted and escaped where needed.
class Fields {
 public:
  template <class Value>
  Fields& add(std::string_view name, const Value& value) {
    pairs_.emplace_back(name, concat(value));
    return *this;
  }
  /// Adds the pairs of `more` whose names are new.
  Fields& add(const Fields& more);

  /// Empty if there is no such pair.
  [[nodiscard]] std::string value(std::string_view name) const;

  /// Each pair follows a space.
  [[nodiscard]] std::string text() const;

 private:
  std::vector<std::pair<std::string, std::string>> pairs_;
};

/// Sets what is logged and the rank that lines name. Must be called before other threads log.
void configure_log(LogLevel level, int world_rank) noexcept;

[[nodiscard]] bool logs(LogLevel level) noexcept;

/// Writes one line to standard error with one call, so that lines of different ranks do not mix.
void log(LogLevel level, std::string_view kind, const Fields& fields);

/// As `log`, but whatever TRANSOM_LOG says, for a line that the user has asked for.
void log_always(LogLevel level, std::string_view kind, const Fields& fields);

const std::string& host_name();

}  // namespace transom
