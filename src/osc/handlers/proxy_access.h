#pragma once

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

namespace transom::osc {

/// Makes loads and stores in a window's memory whose order with the program's own ThreadSanitizer cannot
/// follow, and hides them from it. That order passes through another rank's process, or is a seqlock's.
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
