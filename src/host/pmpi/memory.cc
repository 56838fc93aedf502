// MPI_Alloc_mem and MPI_Free_mem. The host MPI gets the calls that Transom does not serve.

#include "host/pmpi/module.h"
#include "host/support/alloc_mem.h"

namespace transom::host::pmpi {

void connect_memory(transom_entries& entries) {
  entries.Alloc_mem = [](MPI_Aint bytes, MPI_Info info, void* base) -> int {
    void* memory =
        base != nullptr && host_is_open() ? alloc_mem(bytes, info, family->setting_value) : nullptr;
    if (memory == nullptr) return real.Alloc_mem(bytes, info, base);
    *static_cast<void**>(base) = memory;
    return MPI_SUCCESS;
  };
  entries.Free_mem = [](void* base) { return heap()->release(base) ? MPI_SUCCESS : real.Free_mem(base); };
}

}  // namespace transom::host::pmpi
