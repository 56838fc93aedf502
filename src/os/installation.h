#pragma once

#include <filesystem>

namespace transom {

/// Where the folder that was configured as `wanted` is, given that the one configured as `known` is at
/// `actual`. So an installation can be moved.
inline std::filesystem::path relocated(const std::filesystem::path& wanted,
                                       const std::filesystem::path& known,
                                       const std::filesystem::path& actual) {
  return (actual / wanted.lexically_normal().lexically_relative(known.lexically_normal())).lexically_normal();
}

}  // namespace transom
