#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.h"

namespace transom {

enum class LogLevel : std::uint8_t { error, warn, info, debug };

/// The `name=value` pairs of a log line. Values are quoted and escaped where needed.
class Fields {
 public:
  template <class Value>
  Fields& add(std::string_view name, const Value& value) {
    return add_text(name, concat(value));
  }
  Fields& add(const Fields& more);

  /// Each pair follows a space.
  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  Fields& add_text(std::string_view name, std::string_view value);

  std::string text_;
};

/// Sets what is logged and the rank that lines name. Call it before other threads log.
void configure_log(LogLevel level, int world_rank) noexcept;

[[nodiscard]] bool logs(LogLevel level) noexcept;

/// Writes one line to standard error with one call, so that lines of different ranks do not mix.
void log(LogLevel level, std::string_view kind, const Fields& fields);

const std::string& host_name();

/// The MPI call that this thread entered last, for log lines.
[[gnu::tls_model("initial-exec")]] inline thread_local const char* current_call = "none";

}  // namespace transom
