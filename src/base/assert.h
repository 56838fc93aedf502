// Assertions of Transom's own rules. They never test what the program or a peer has passed in.
#pragma once

#include <cstdlib>

#include "base/log.h"

namespace transom {

/// Set by --enable-assertions, which a sanitizer implies.
#ifdef TRANSOM_ASSERTIONS
inline constexpr bool kAssertions = true;
#else
inline constexpr bool kAssertions = false;
#endif

[[noreturn, gnu::cold]] inline void assertion_failed(const char* condition, const char* file,
                                                     int line) noexcept {
  log(LogLevel::error, "assertion",
      Fields().add("hint",
                   concat(file, ':', line, ": ", condition, " is false; this is a fault in Transom")));
  std::abort();
}

}  // namespace transom

/// The condition is compiled in every build, and evaluated only with assertions on.
#define TRANSOM_ASSERT(condition)                                                                       \
  (::transom::kAssertions && !(condition) ? ::transom::assertion_failed(#condition, __FILE__, __LINE__) \
                                          : void())
