#include "base/log.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>

namespace transom {
namespace {

constexpr std::array kLevelNames{"error", "warn", "info", "debug"};

LogLevel threshold = LogLevel::warn;
int own_rank = -1;

bool is_control(unsigned char c) { return c < ' ' || c == 0x7f; }

bool needs_quotes(unsigned char c) { return is_control(c) || c == ' ' || c == '"' || c == '\\' || c == '='; }

std::string quoted(std::string_view value) {
  std::string text = "\"";
  for (const char c : value) {
    if (is_control(c)) {
      std::array<char, 5> escape{};
      std::snprintf(escape.data(), escape.size(), "\\x%02x", static_cast<unsigned char>(c));
      text += escape.data();
      continue;
    }
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

}  // namespace

Fields& Fields::add(const Fields& more) {
  for (const auto& pair : more.pairs_) {
    const auto same_name = [&](const auto& known) { return known.first == pair.first; };
    if (std::none_of(pairs_.begin(), pairs_.end(), same_name)) pairs_.push_back(pair);
  }
  return *this;
}

std::string Fields::value(std::string_view name) const {
  const auto found =
      std::find_if(pairs_.begin(), pairs_.end(), [&](const auto& pair) { return pair.first == name; });
  return found != pairs_.end() ? found->second : std::string();
}

std::string Fields::text() const {
  std::string text;
  for (const auto& [name, value] : pairs_) {
    const bool plain = !value.empty() && std::none_of(value.begin(), value.end(), needs_quotes);
    text.append(" ").append(name).append("=").append(plain ? value : quoted(value));
  }
  return text;
}

void configure_log(LogLevel level, int world_rank) noexcept {
  threshold = level;
  own_rank = world_rank;
}

bool logs(LogLevel level) noexcept { return level <= threshold; }

void log(LogLevel level, std::string_view kind, const Fields& fields) {
  if (logs(level)) log_always(level, kind, fields);
}

void log_always(LogLevel level, std::string_view kind, const Fields& fields) {
  Fields all;
  all.add("level", kLevelNames.at(static_cast<std::size_t>(level))).add("kind", kind);
  all.add("rank", own_rank).add("host", host_name()).add(fields);
  const std::string line = "transom:" + all.text() + '\n';
  while (::write(STDERR_FILENO, line.data(), line.size()) < 0 && errno == EINTR) {
  }
}

const std::string& host_name() {
  // Never destroyed, since the program may call MPI from an exit handler.
  static const std::string& name = *[] {
    std::array<char, HOST_NAME_MAX + 1> buffer{};
    return new std::string(::gethostname(buffer.data(), HOST_NAME_MAX) == 0 ? buffer.data() : "unknown");
  }();
  return name;
}

}  // namespace transom
