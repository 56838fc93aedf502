#pragma once

#include <cstdint>

namespace transom {

/// Unpredictable bits from the kernel.
std::uint64_t random_word();

}  // namespace transom
