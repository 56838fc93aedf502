#include "host/pmpi/handles.h"

#include "host/pmpi/module.h"

namespace transom::host::pmpi {

void Handles::insert(MPI_Win handle, std::unique_ptr<WindowEntry> entry) {
  const std::lock_guard lock(mutex_);
  Node* free = nullptr;
  for (Node* node = bucket(handle); node != nullptr; node = node->next) {
    // The host MPI has reused the handle of a window that another thread is about to erase.
    if (node->handle == handle) node->handle = MPI_WIN_NULL;
    if (node->entry == nullptr) free = node;
  }
  if (free == nullptr) {
    free = new Node{.next = bucket(handle)};
    bucket(handle) = free;
  }
  free->entry = entry.release();
  free->handle = handle;
}

int Handles::erase(MPI_Win handle, const std::function<int(WindowEntry&)>& free_shadow) {
  Node* node = bucket(handle);
  while (node->handle != handle) node = node->next;
  if (const int code = free_shadow(*node->entry); code != MPI_SUCCESS) return code;
  std::unique_ptr<WindowEntry> erased;
  const std::lock_guard lock(mutex_);
  node->handle = MPI_WIN_NULL;
  erased.reset(std::exchange(node->entry, nullptr));
  return MPI_SUCCESS;
}

void Handles::clear() {
  const std::lock_guard lock(mutex_);
  for (Node* node : buckets_) {
    for (; node != nullptr; node = node->next) {
      node->handle = MPI_WIN_NULL;
      delete std::exchange(node->entry, nullptr);
    }
  }
}

int reject_handle(const char* call, MPI_Win handle) {
  guarded(call, nullptr, [] { fail(Errc::argument, "the window handle is not valid"); });
  MPI_Group group = MPI_GROUP_NULL;
  if (const int code = real.Win_get_group(handle, &group); code != MPI_SUCCESS) return code;
  PMPI_Group_free(&group);
  TRANSOM_ASSERT(engine_unlocked());
  family->raise_on_window(handle, MPI_ERR_WIN);
  return MPI_ERR_WIN;
}

}  // namespace transom::host::pmpi
