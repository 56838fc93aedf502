// What the command-line tools have in common.
#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string_view>

namespace transom::tools {

/// Ends the tool with status 2.
struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Answers --help and --version, or else passes the arguments to `run`, and reports what that throws.
int run_tool(std::string_view name, std::string_view usage, char** argv,
             const std::function<int(char**)>& run);

/// A file below the installation's library folder. Throws if it is missing.
std::filesystem::path installed(const std::filesystem::path& below_libdir);

}  // namespace transom::tools
