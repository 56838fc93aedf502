#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace transom {

/// Returns a warning if an entry of the environment looks like a setting, and is none.
std::optional<std::string> misspelling_in(std::string_view entry);

}  // namespace transom
