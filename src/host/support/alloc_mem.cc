#include "host/support/alloc_mem.h"

#include <pthread.h>

#include <cstdlib>
#include <string_view>

#include "host/support/errors.h"

namespace transom::host {
namespace {

bool alone_on_node() noexcept {
  for (const char* variable : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}) {
    if (const char* ranks = std::getenv(variable)) return std::string_view(ranks) == "1";
  }
  return false;
}

/// Hints ask for an alignment, a device or a pool that only the host MPI knows. ARMCI-MPI passes `alloc_shm`.
bool asks_for_nothing_special(MPI_Info info) noexcept {
  if (info == MPI_INFO_NULL) return true;
  int keys = 0;
  int length = 0;
  int found = 0;
  return plausible(info, MPI_INFO_NULL) && PMPI_Info_get_nkeys(info, &keys) == MPI_SUCCESS &&
         PMPI_Info_get_valuelen(info, "alloc_shm", &length, &found) == MPI_SUCCESS &&
         keys == (found != 0 ? 1 : 0);
}

}  // namespace

const std::shared_ptr<mr::Heap>& heap() {
  static const auto& instance = *new std::shared_ptr(std::make_shared<mr::Heap>());
  return instance;
}

void* alloc_mem(MPI_Aint bytes, MPI_Info info, const SettingSource& source) noexcept {
  static const bool wanted = [&] {
    const Settings settings = read_settings(source);
    return settings.alloc_mem && settings.shared_memory && !alone_on_node() &&
           ::pthread_atfork([] { heap()->before_fork(); }, [] { heap()->after_fork_in_parent(); },
                            [] { heap()->after_fork_in_child(); }) == 0;
  }();
  return wanted && bytes > 0 && asks_for_nothing_special(info) ? heap()->allocate(bytes) : nullptr;
}

}  // namespace transom::host
