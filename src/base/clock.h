// The clock of all waits and timeouts.
#pragma once

#include <chrono>
#include <cmath>

namespace transom {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Time = Clock::time_point;

/// To a tenth, for log lines.
inline double in_seconds(Duration duration) noexcept {
  return std::round(10 * std::chrono::duration<double>(duration).count()) / 10;
}

/// Tells the core that this is a spin loop.
inline void cpu_relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace transom
