// From 3.4 on, MPICH and Intel MPI have hooks in their progress loop for their own use. They do not export
// the functions that add one, but the library's symbol table names them. See docs/hosts.md.
#include "host/pmpi/module.h"
#include "host/pmpi/mpich/progress.h"
#include "os/symbol_table.h"

namespace transom::host::pmpi::mpich {
namespace {

using Hook = int(int* made_progress);
using Register = int(Hook* hook, int* id);
using Activate = int(int id);

bool add_hook() {
  SymbolTable symbols(reinterpret_cast<const void*>(real.Test));
  // The function that registers a hook got another parameter after this one had come.
  if (symbols.has("MPIR_Async_things_init")) return false;
  // Together, hcoll and the windows of the ch3 device leave no slot free.
  if (symbols.has("hcoll_do_progress") && symbols.has("MPIDI_CH3I_RMA_Make_progress_global")) return false;
  auto* add = reinterpret_cast<Register*>(symbols.function("MPIR_Progress_hook_register"));
  auto* activate = reinterpret_cast<Activate*>(symbols.function("MPIR_Progress_hook_activate"));
  const auto hook = [](int* /*made_progress*/) { return poll_from_host(), MPI_SUCCESS; };
  int id = 0;
  return add != nullptr && activate != nullptr && add(hook, &id) == MPI_SUCCESS &&
         activate(id) == MPI_SUCCESS;
}

}  // namespace

/// The hook is never removed, since MPICH would then skip the last of its own.
bool enter_by_private_hook() {
  static const bool added = add_hook();
  return added;
}

}  // namespace transom::host::pmpi::mpich
