// Spawned programs are started through transom-run. The launcher does not know that this process
// was, and a child without Transom could share no window with it.

#include <dlfcn.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/installation.h"
#include "host/pmpi/module.h"

namespace transom::host::pmpi {
namespace {

/// Empty if it is missing.
std::string runner() {
  Dl_info module{};
  if (::dladdr(reinterpret_cast<void*>(runner), &module) == 0) return {};
  std::error_code error;
  const auto libdir = std::filesystem::canonical(module.dli_fname, error).parent_path().parent_path();
  const auto program = relocated(TRANSOM_BINDIR, TRANSOM_LIBDIR, libdir) / "transom-run";
  return std::filesystem::exists(program, error) ? program.string() : std::string();
}

/// Only the root's arguments mean anything.
std::string runner_for(int root, MPI_Comm comm) {
  int rank = MPI_UNDEFINED;
  return PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root ? runner() : std::string();
}

std::vector<char*> arguments_for(const char* command, char** arguments) {
  std::vector<char*> all{const_cast<char*>("--"), const_cast<char*>(command)};
  for (; arguments != MPI_ARGV_NULL && *arguments != nullptr; ++arguments) all.push_back(*arguments);
  all.push_back(nullptr);
  return all;
}

int spawn(const char* command, char** arguments, int most, MPI_Info info, int root, MPI_Comm comm,
          MPI_Comm* children, int* codes) noexcept {
  const std::string program = runner_for(root, comm);
  if (program.empty() || command == nullptr) {
    return real.Comm_spawn(command, arguments, most, info, root, comm, children, codes);
  }
  return real.Comm_spawn(program.c_str(), arguments_for(command, arguments).data(), most, info, root, comm,
                         children, codes);
}

int spawn_multiple(int count, char** commands, char*** arguments, const int* most, const MPI_Info* infos,
                   int root, MPI_Comm comm, MPI_Comm* children, int* codes) noexcept {
  std::string program = runner_for(root, comm);
  if (program.empty() || count <= 0 || commands == nullptr) {
    return real.Comm_spawn_multiple(count, commands, arguments, most, infos, root, comm, children, codes);
  }
  std::vector<char*> programs(count, program.data());
  std::vector<std::vector<char*>> lists(count);
  std::vector<char**> pointers(count);
  for (int i = 0; i < count; ++i) {
    lists[i] = arguments_for(commands[i], arguments != MPI_ARGVS_NULL ? arguments[i] : MPI_ARGV_NULL);
    pointers[i] = lists[i].data();
  }
  return real.Comm_spawn_multiple(count, programs.data(), pointers.data(), most, infos, root, comm, children,
                                  codes);
}

}  // namespace

void connect_spawn(transom_entries& entries) {
  entries.Comm_spawn = spawn;
  entries.Comm_spawn_multiple = spawn_multiple;
}

}  // namespace transom::host::pmpi
