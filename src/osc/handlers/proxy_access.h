#pragma once

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

namespace transom::osc {

/// Makes loads and stores in a window's memory for another rank. What orders them with the program's own
/// passes through that rank's process, where ThreadSanitizer cannot follow, so they are hidden from it.
template <class Step>
[[gnu::always_inline]] inline void by_proxy(const Step& step) noexcept {
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);  // It covers stores too.
  step();
  AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#else
  step();
#endif
}

}  // namespace transom::osc
