// Spawned programs are started through transom-run. The launcher does not know that this process was started
// so, and a child without Transom could share no window with it.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "host/pmpi/module.h"
#include "host/support/errors.h"
#include "os/installation.h"

namespace transom::host::pmpi {
namespace {

/// The path of transom-run. Empty if the program is missing.
std::string runner() {
  Dl_info module{};
  if (::dladdr(reinterpret_cast<void*>(runner), &module) == 0) return {};
  std::error_code error;
  const auto libdir = std::filesystem::canonical(module.dli_fname, error).parent_path().parent_path();
  const auto program = bindir_beside(libdir) / "transom-run";
  return std::filesystem::exists(program, error) ? program.string() : std::string();
}

/// Only the root's arguments mean anything.
std::string runner_for(int root, MPI_Comm comm) {
  int rank = MPI_UNDEFINED;
  return PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root ? runner() : std::string();
}

/// One command, as the arguments and info for transom-run.
class Child {
 public:
  Child(const char* command, char** arguments, MPI_Info info) : command_(command), info_(info) {
    apply_path();
    arguments_ = {const_cast<char*>("--"), command_.data()};
    for (; arguments != MPI_ARGV_NULL && *arguments != nullptr; ++arguments) arguments_.push_back(*arguments);
    arguments_.push_back(nullptr);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (owns_info_) PMPI_Info_free(&info_);
  }

  [[nodiscard]] char** arguments() noexcept { return arguments_.data(); }
  [[nodiscard]] MPI_Info info() const noexcept { return info_; }

 private:
  /// Hydra would put the key `path` in front of transom-run.
  void apply_path() {
    if (!family->spawn_uses_path) return;
    std::array<char, MPI_MAX_INFO_VAL + 1> path{};
    int found = 0;
    if (plausible(info_, MPI_INFO_NULL)) PMPI_Info_get(info_, "path", MPI_MAX_INFO_VAL, path.data(), &found);
    owns_info_ = found != 0 && PMPI_Info_dup(info_, &info_) == MPI_SUCCESS;
    if (!owns_info_) return;
    PMPI_Info_delete(info_, "path");
    command_ = concat(path.data(), '/', command_);
  }

  std::string command_;
  MPI_Info info_;
  bool owns_info_ = false;
  std::vector<char*> arguments_;
};

int spawn(const char* command, char** arguments, int most, MPI_Info info, int root, MPI_Comm comm,
          MPI_Comm* children, int* codes) {
  const std::string program = runner_for(root, comm);
  if (program.empty() || command == nullptr) {
    return real.Comm_spawn(command, arguments, most, info, root, comm, children, codes);
  }
  Child child(command, arguments, info);
  return real.Comm_spawn(program.c_str(), child.arguments(), most, child.info(), root, comm, children, codes);
}

int spawn_multiple(int count, char** commands, char*** arguments, const int* most, const MPI_Info* infos,
                   int root, MPI_Comm comm, MPI_Comm* children, int* codes) {
  std::string program = runner_for(root, comm);
  if (program.empty() || count <= 0 || commands == nullptr || infos == nullptr ||
      std::count(commands, commands + count, nullptr) != 0) {
    return real.Comm_spawn_multiple(count, commands, arguments, most, infos, root, comm, children, codes);
  }
  std::vector<char*> programs(count, program.data());
  std::deque<Child> all;
  std::vector<char**> all_arguments(count);
  std::vector<MPI_Info> all_infos(count);
  for (int i = 0; i < count; ++i) {
    Child& child =
        all.emplace_back(commands[i], arguments != MPI_ARGVS_NULL ? arguments[i] : MPI_ARGV_NULL, infos[i]);
    all_arguments[i] = child.arguments();
    all_infos[i] = child.info();
  }
  return real.Comm_spawn_multiple(count, programs.data(), all_arguments.data(), most, all_infos.data(), root,
                                  comm, children, codes);
}

}  // namespace

void connect_spawn(transom_entries& entries) {
  entries.Comm_spawn = spawn;
  entries.Comm_spawn_multiple = spawn_multiple;
}

}  // namespace transom::host::pmpi
