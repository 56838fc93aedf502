#pragma once

#include <string>

#include "races/model/access.h"

namespace transom::races {

/// True if a report should name `a` first: it is the one whose completion is missing.
bool comes_first(const Access& a, const Access& b) noexcept;

/// Names the synchronisation that two racing accesses lack.
std::string hint_for(const Access& first, const Access& second, bool same_rank);

}  // namespace transom::races
