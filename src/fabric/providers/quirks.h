#pragma once

#include <string_view>

#include "fabric/api/types.h"

struct fi_info;

namespace transom::fabric {

/// What a provider does that its fi_info does not say. Immutable.
struct Quirks {
  std::string_view core;  ///< "verbs" for "verbs;ofi_rxm".
  Behaviour behaviour;
  /// The provider has no wait descriptor unless it is told that peers are remote, which turns its shm path
  /// off.
  bool remote_only = false;
  /// Endpoints on fabrics of different names cannot reach each other.
  bool separate_fabrics = false;
  /// What to look at if the provider opens no domain, or no endpoint.
  std::string_view domain_remedy{};
  std::string_view endpoint_remedy{};
};

/// A provider that is not known is taken to do what the manual promises.
const Quirks& quirks_of(const fi_info& info);

std::string_view name_of(const fi_info& info);
/// "tcp" for "tcp;ofi_rxm".
std::string_view core_of(const fi_info& info);

}  // namespace transom::fabric
