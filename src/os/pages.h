#pragma once

#include <unistd.h>

#include <cstddef>

namespace transom {

inline std::size_t page_bytes() noexcept { return static_cast<std::size_t>(::getpagesize()); }

}  // namespace transom
