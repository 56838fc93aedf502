#pragma once

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

namespace transom::osc {

/// Makes loads and stores in a window's memory for another rank. What orders them with the program's own
/// passes through that rank's process, where ThreadSanitizer cannot follow, so they are hidden from it.
template <class Access>
[[gnu::always_inline]] inline void by_proxy(const Access& access) noexcept {
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);  // It covers stores too.
  access();
  AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#else
  access();
#endif
}

}  // namespace transom::osc
