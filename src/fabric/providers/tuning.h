// libfabric's own variables, which size RxM's queues and buffers. RxM ignores the sizes in a request's hints.
#pragma once

#include <cstddef>

#include "os/environment.h"

struct fi_info;

namespace transom::fabric {

/// Starts libfabric, with sizes for a job of that many ranks; zero if that is not known. If the host MPI has
/// started libfabric, its sizes stay. So do all that the user has set.
void start_library(int ranks);

/// How a provider will use memory. All is zero or false but for RxM over verbs.
struct Tuning {
  /// One queue receives for all connections, in place of 128 buffers for each.
  bool shared_receives = false;
  /// What the provider pins for its receives and for its sends, the latter at the first of them.
  std::size_t receive_bytes = 0;
  std::size_t send_bytes = 0;
  /// The longest buffer that is kept registered; zero is any.
  std::size_t max_cached_bytes = 0;

  /// Has the domains and endpoints that are opened during the result's lifetime follow this tuning.
  [[nodiscard]] ScopedDefaults apply() const;
};

Tuning tuning_for(const fi_info& info, int ranks);

}  // namespace transom::fabric
