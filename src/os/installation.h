// An installation can be moved, since each of its folders is found from another.
#pragma once

#include <filesystem>

namespace transom {

/// Where the programs are, given where the libraries are.
std::filesystem::path bindir_beside(const std::filesystem::path& libdir);
std::filesystem::path libdir_beside(const std::filesystem::path& bindir);

}  // namespace transom
