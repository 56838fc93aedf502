#pragma once

namespace transom {

/// Identifies one call of the program's, for log lines. Whatever outlives the call keeps a copy.
struct CallSite {
  const char* name = nullptr;  ///< Of the MPI function, as "MPI_Put".
};

/// The MPI call that this thread entered last.
[[gnu::tls_model("initial-exec")]] inline thread_local CallSite current_call{"none"};

}  // namespace transom
