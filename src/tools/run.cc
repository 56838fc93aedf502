// transom-run: sets up the environment that puts Transom into an MPI program, then becomes the program.

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

#include "base/error.h"
#include "os/environment.h"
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
    "  --version  print the version, and the MPI that it was built for\n"
    "\n"
    "Example: mpirun -n 64 transom-run ./app\n";

#ifdef TRANSOM_COMPONENT

void prepare_environment() {
  if (!environment_value("MPI_LOCALNRANKS").empty()) {
    fail(Errc::setup,
         "this Transom was built for Open MPI 4.1, but the launcher is Hydra, whose MPI would ignore it");
  }
  // A parameter's name with the project in it overrides the usual one, which therefore stays as the user has
  // set it.
  std::string path = environment_value("OMPI_MCA_opal_mca_base_component_path");
  if (path.empty()) path = environment_value("OMPI_MCA_mca_base_component_path");
  // The value replaces Open MPI's search path, so the usual folders must stay in it.
  if (path.empty()) path = "SYSTEM_DEFAULT:USER_DEFAULT";
  path = concat(installed("transom/mca_osc_transom.so").parent_path().string(), ':', path);
  ::setenv("OMPI_MCA_opal_mca_base_component_path", path.c_str(), 1);
  // Named alone, so that Open MPI stops rather than falls back if the component does not load.
  ::setenv("OMPI_MCA_ompi_osc", "transom", 1);
  // Open MPI starts psm2 before it loads the component, and Transom needs an endpoint besides the host MPI's.
  if (::access("/dev/hfi1_0", F_OK) == 0) ::setenv("PSM2_MULTI_EP", "1", 0);
}

#else

void prepare_environment() {
  const std::string library = installed("libtransom.so.0").string();
  if (library.find_first_of(" :") != std::string::npos) {
    fail(Errc::setup, "LD_PRELOAD cannot name ", library, ", which has a space or a colon in its path");
  }
  // Last, so that a preloaded profiler sees the program's calls first.
  const std::string earlier = environment_value("LD_PRELOAD");
  ::setenv("LD_PRELOAD", (earlier.empty() ? library : earlier + ':' + library).c_str(), 1);
}

#endif

int run(char** command) {
  const std::string_view first = *command != nullptr ? *command : "";
  if (first == "--") {
    ++command;
  } else if (first.starts_with('-')) {
    throw UsageError(concat("unknown option ", first, "; the launcher's options go before transom-run"));
  }
  if (*command == nullptr) throw UsageError("no program is named");

  prepare_environment();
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
