// check-hosts [LIBRARY]: loads an MPI library, and runs the check in pairs.cc that was built for its ABI.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

#include "base/error.h"
#include "host/shim/abi.h"
#include "os/environment.h"

namespace transom::host::check {
namespace {

namespace fs = std::filesystem;

/// The names under which a library may exist that can talk to the launcher, the likelier first.
std::vector<std::string> library_names() {
  std::vector<std::string> open_mpi{"libmpi.so.40", "libmpi.so.0"};
  std::vector<std::string> mpich{"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi.so.0"};
  if (!environment_value("OMPI_COMM_WORLD_SIZE").empty()) return open_mpi;
  if (!environment_value("MPI_LOCALNRANKS").empty()) return mpich;
  mpich.insert(environment_value("PMI_FD").empty() ? mpich.begin() : mpich.end(), open_mpi.begin(),
               open_mpi.end());
  return mpich;
}

/// The folders of the programs that have started this one, such as the launcher's daemon.
std::vector<fs::path> ancestors_folders() {
  std::vector<fs::path> folders;
  for (std::string process = "self";;) {
    std::ifstream status(fs::path("/proc") / process / "status");
    std::string word;
    while (status >> word && word != "PPid:") {
    }
    if (!(status >> process) || process == "0") return folders;
    std::error_code error;
    const fs::path program = fs::read_symlink(fs::path("/proc") / process / "exe", error);
    // A shell is in the system's folder, whichever MPI has started it.
    if (!program.filename().string().ends_with("sh")) folders.push_back(program.parent_path());
  }
}

bool has_launcher(const fs::path& bin) { return ::access((bin / "mpiexec").c_str(), X_OK) == 0; }

/// The folders of libraries beside a launcher. None if it is the system's, which has several MPIs in one.
std::vector<fs::path> folders_beside(const fs::path& bin) {
  if (bin == "/usr/bin" || bin == "/bin") return {};
  return {bin / "../lib", bin / "../lib64", bin / "../lib/release"};
}

/// Beside the MPI's own launcher, if that has started this process. Otherwise those of the user's modules.
std::vector<fs::path> likely_folders() {
  if (!environment_value("OMPI_COMM_WORLD_SIZE").empty() || !environment_value("MPI_LOCALNRANKS").empty()) {
    const std::vector<fs::path> ancestors = ancestors_folders();
    const auto bin = std::ranges::find_if(ancestors, has_launcher);
    if (bin != ancestors.end()) return folders_beside(*bin);
  }
  std::vector<fs::path> folders = folders_in("LD_LIBRARY_PATH");
  const std::vector<fs::path> path = folders_in("PATH");
  if (const auto bin = std::ranges::find_if(path, has_launcher); bin != path.end())
    std::ranges::copy(folders_beside(*bin), std::back_inserter(folders));
  return folders;
}

/// After those folders come the library that configure was told of, and the system's.
std::vector<fs::path> candidates() {
  const std::vector<fs::path> folders = likely_folders();
  const std::vector<std::string> names = library_names();
  std::vector<fs::path> files;
  for (const fs::path& folder : folders) {
    for (const std::string& name : names) files.push_back((folder / name).lexically_normal());
  }
  const fs::path configured = TRANSOM_MPI_LIBRARY;
  if (std::ranges::count(names, configured.filename().string()) != 0) files.push_back(configured);
  files.insert(files.end(), names.begin(), names.end());
  return files;
}

void* open_library(const char* named) {
  for (const fs::path& file : named != nullptr ? std::vector<fs::path>{named} : candidates()) {
    if (void* library = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL)) return library;
    // To go on to another MPI would hide that the user's is broken.
    if (named != nullptr || (file.has_parent_path() && ::access(file.c_str(), F_OK) == 0))
      fail(Errc::setup, ::dlerror());
  }
  fail(Errc::setup,
       "no MPI library was found; name one, as in `transom-info --check /opt/mpi/lib/libmpi.so`");
}

int run(const char* named) {
  void* library = open_library(named);
  const char* abi = transom_abi_of(library);
  Dl_info found{};
  if (abi == nullptr || ::dladdr(::dlsym(library, "PMPI_Init"), &found) == 0)
    fail(Errc::setup, named != nullptr ? named : "the library", " is no MPI that Transom knows");
  const fs::path path = fs::read_symlink("/proc/self/exe").replace_filename(concat("check-", abi, ".so"));
  void* module = ::dlopen(path.c_str(), RTLD_LAZY);
  auto* check =
      reinterpret_cast<int (*)(const char*)>(module != nullptr ? ::dlsym(module, "transom_check") : nullptr);
  if (check == nullptr) fail(Errc::setup, ::dlerror());
  return check(found.dli_fname);
}

}  // namespace
}  // namespace transom::host::check

int main(int /*argc*/, char** argv) {
  try {
    return transom::host::check::run(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << transom::concat("FAILED: ", error.what(), '\n');
    return EXIT_FAILURE;
  }
}
