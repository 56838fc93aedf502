#pragma once

#include <filesystem>

namespace transom {

/// Returns where the folder configured as `wanted` is, given that the one configured as `known` is at
/// `actual`. This lets an installation be moved.
inline std::filesystem::path relocated(const std::filesystem::path& wanted,
                                       const std::filesystem::path& known,
                                       const std::filesystem::path& actual) {
  return (actual / wanted.lexically_normal().lexically_relative(known.lexically_normal())).lexically_normal();
}

}  // namespace transom
