#pragma once

#include <string>

#include "base/settings.h"
#include "host/ompi/bridge.h"

namespace transom::host {

/// The value of the setting's MCA variable.
inline std::string variable(const Setting& setting) {
  const char* value = transom_variable(setting.name);
  return value != nullptr ? value : setting.from_environment();
}

}  // namespace transom::host
