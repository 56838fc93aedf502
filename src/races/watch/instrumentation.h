// A program that was built with ThreadSanitizer calls its runtime at each load and store, and for each
// atomic. If that runtime is a shared library, as GCC's is, the checker listens in on those calls.
#pragma once

#include <functional>
#include <string_view>

#include "os/imports.h"

namespace transom::races::instrumentation {

/// Calls `visit` with each import of the program and its libraries that are instrumented, and its function.
void for_each_import(const std::function<void(std::string_view, const Import&, void* function)>& visit);

[[nodiscard]] bool is_present();
[[nodiscard]] bool uses_openmp();

/// Has the loads and stores logged from now on. `drain` must empty the log.
void listen(void (*drain)());

}  // namespace transom::races::instrumentation
