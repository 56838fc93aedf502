// The settings, as a rank meets them in MPI_Init.
#pragma once

#include "base/settings.h"

namespace transom::host {

using SettingSource = std::function<std::string(const Setting&)>;

/// Ends the job if a setting is wrong: one rank that went on alone would leave the others waiting.
Settings read_settings(const SettingSource& source) noexcept;

/// The same, and warns of names in the environment that are no settings.
void check_settings(const SettingSource& source) noexcept;

}  // namespace transom::host
