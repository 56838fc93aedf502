// transom-run: preloads the interposition library, then becomes the program.

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>

#include "base/enabled.h"
#include "base/error.h"
#include "base/launcher.h"
#include "base/log.h"
#include "base/settings.h"
#include "host/ompi/variables.h"
#include "os/environment.h"
#include "os/symbol_table.h"
#include "tools/tool.h"

namespace transom::tools {
namespace {

constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

constexpr std::string_view kUsage =
    "Usage: LAUNCHER [OPTION...] transom-run [--] PROGRAM [ARGUMENT...]\n"
    "Runs an MPI program with Transom serving its one-sided calls.\n"
    "\n"
    "  --help     print this text\n"
    "  --version  print the version, and the ABIs that it serves\n"
    "\n"
    "Example: mpirun -n 64 transom-run ./app\n";

void append_to(const char* variable, const std::string& item) {
  const std::string earlier = environment_value(variable);
  ::setenv(variable, (earlier.empty() ? item : earlier + ':' + item).c_str(), 1);
}

/// Last, so that a preloaded profiler sees the program's calls first.
void preload(const std::filesystem::path& library) {
  const std::string path = library.string();
  if (path.find(':') != std::string::npos) {
    fail(Errc::setup, "LD_PRELOAD cannot name ", path, ", which has a colon in its path");
  }
  const bool has_space = path.find(' ') != std::string::npos;  // LD_PRELOAD would end the name there.
  if (has_space) append_to("LD_LIBRARY_PATH", library.parent_path());
  append_to("LD_PRELOAD", has_space ? library.filename() : library);
}

/// True if the parent is the launcher of the Open MPI that the component was built for.
bool launched_by_component_host() {
  const std::filesystem::path host = TRANSOM_COMPONENT_HOST;
  if (host.empty()) return false;
  const std::string library = host.parent_path() / "libopen-rte.so";
  std::ifstream mappings(concat("/proc/", ::getppid(), "/maps"));
  std::string line;
  while (std::getline(mappings, line) && line.find(library) == std::string::npos) {
  }
  return mappings.good();
}

/// The library does the same, but it never sees a program that finds its calls by a handle to MPI's library.
void select_component() {
  const std::filesystem::path folder = installed("libtransom.so.0").replace_filename("transom");
  if (!launched_by_component_host() || !std::filesystem::exists(folder / "mca_osc_transom.so")) return;
  ::setenv(host::kPathVariable, host::component_path(folder).c_str(), 1);
  ::setenv(host::kChoiceVariable, "transom", 1);
}

/// No preloaded library gets in front of an MPI that is part of the program. Only one rank reads the file.
void warn_of_static_mpi(const char* program) {
  if (transom_launcher_rank() != 0) return;
  std::vector<std::filesystem::path> folders = folders_in("PATH");
  folders.emplace(std::strchr(program, '/') != nullptr ? folders.begin() : folders.end(), ".");
  const auto folder = std::ranges::find_if(folders, [&](const std::filesystem::path& one) {
    return ::access((one / program).c_str(), X_OK) == 0;
  });
  if (folder == folders.end() || !SymbolTable(*folder / program).has("PMPI_Win_free")) return;
  log(LogLevel::warn, "setup",
      Fields().add("hint",
                   concat("Transom cannot serve ", program, ", which has its MPI linked in statically")));
}

int run(char** command) {
  const std::string_view first = *command != nullptr ? *command : "";
  if (first == "--") {
    ++command;
  } else if (first.starts_with('-')) {
    throw UsageError(concat("unknown option ", first, "; the launcher's options go before transom-run"));
  }
  if (*command == nullptr) throw UsageError("no program is named");

  if (transom_enabled() != 0) {
    const std::filesystem::path library = installed("libtransom.so.0");
    if (races_in_environment() != RacesChoice::off)
      preload(library.parent_path() / "transom/libtransom-races.so");
    preload(library);
    select_component();
    warn_of_static_mpi(*command);
  }
  ::execvp(*command, command);
  // mpirun looks in the working directory too.
  if (errno == ENOENT) ::execv(*command, command);
  const int status = errno == ENOENT ? kExitNotFound : kExitCannotRun;
  std::cerr << concat("transom-run: cannot run ", *command, ": ", system_error_text(), '\n');
  return status;
}

}  // namespace
}  // namespace transom::tools

int main(int /*argc*/, char** argv) {
  using namespace transom::tools;
  return run_tool("transom-run", kUsage, argv, run);
}
