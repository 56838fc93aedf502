// MPI_Alloc_mem and MPI_Free_mem. Open MPI offers a component no part in them, so this file redirects the two
// imports by which they reach its allocator. Replacing its default pool would also move its own buffers.

#include "host/ompi/settings.h"
#include "host/support/alloc_mem.h"
#include "os/imports.h"

// From opal/mca/mpool/mpool.h, which is not valid C++.
extern "C" void* mca_mpool_base_alloc(size_t size, opal_info_t* info, const char* hints);
extern "C" int mca_mpool_base_free(void* base);

namespace transom::host {
namespace {

void* allocate(size_t bytes, opal_info_t* info, const char* hints) {
  void* memory = alloc_mem(static_cast<MPI_Aint>(bytes), reinterpret_cast<MPI_Info>(info), variable);
  return memory != nullptr ? memory : mca_mpool_base_alloc(bytes, info, hints);
}

int release(void* base) { return heap()->release(base) ? MPI_SUCCESS : mca_mpool_base_free(base); }

}  // namespace

extern "C" void transom_serve_alloc_mem() {
  if (!read_settings(variable).alloc_mem) return;
  const auto* library = reinterpret_cast<const void*>(PMPI_Comm_rank);  // The shim has no such name.
  const auto allocation = Import::find(library, "mca_mpool_base_alloc");
  const auto freeing = Import::find(library, "mca_mpool_base_free");
  if (allocation && freeing && freeing->redirect(reinterpret_cast<void*>(release)))
    std::ignore = allocation->redirect(reinterpret_cast<void*>(allocate));
}

}  // namespace transom::host
