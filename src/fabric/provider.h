#pragma once

#include <memory>

#include "base/settings.h"
#include "fabric/types.h"

struct fi_info;

namespace transom::fabric {

struct FreeInfo {
  void operator()(fi_info* info) const noexcept;
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

/// The best provider and device that the settings allow. Throws, saying what is on offer, if none.
Info choose_provider(const Settings& settings);

Traits traits_of(const fi_info& info);

}  // namespace transom::fabric
