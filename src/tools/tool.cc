#include "tools/tool.h"

#include <iostream>

#include "base/error.h"
#include "os/installation.h"

namespace transom::tools {

namespace fs = std::filesystem;

int run_tool(std::string_view name, std::string_view usage, char** argv,
             const std::function<int(char**)>& run) {
  constexpr int kExitUsage = 2;
  try {
    const std::string_view first = argv[1] != nullptr ? argv[1] : "";
    int status = EXIT_SUCCESS;
    if (first == "--help" || first == "-h") {
      std::cout << usage;
    } else if (first == "--version") {
      std::cout << name << " " PACKAGE_VERSION " for " TRANSOM_ABIS "\n";
    } else {
      status = run(argv + 1);
    }
    if (!std::cout.flush()) fail(Errc::setup, "cannot write the output: ", system_error_text());
    return status;
  } catch (const UsageError& error) {
    std::cerr << concat(name, ": ", error.what(), "\n\n", usage);
    return kExitUsage;
  } catch (const std::exception& error) {
    std::cerr << concat(name, ": ", error.what(), '\n');
    return EXIT_FAILURE;
  }
}

fs::path installed(const fs::path& below_libdir) {
  fs::path file = libdir_beside(fs::read_symlink("/proc/self/exe").parent_path()) / below_libdir;
  if (!fs::exists(file)) fail(Errc::setup, file.string(), " is missing; has `make install` been run?");
  return file;
}

}  // namespace transom::tools
