#include "fabric/api/host_queue.h"

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace transom::fabric::host_queue {
namespace {

/// Replaces one object's table by a copy with one entry changed. The copy is never freed, since another
/// thread may be using it.
template <class Table>
class Overlay {
 public:
  /// Changes nothing if there is no memory.
  template <class Function>
  void lay(Table*& table, Function Table::*entry, Function replacement) noexcept {
    // A newer libfabric's table is longer than its header says here.
    auto* copy = static_cast<Table*>(std::calloc(1, std::max(table->size, sizeof(Table))));
    if (copy == nullptr) return;
    std::memcpy(copy, table, table->size);
    copy->*entry = replacement;
    original = table;
    __atomic_store_n(&table, copy, __ATOMIC_RELEASE);
  }

  Table* original = nullptr;
};

decltype(&fi_fabric) hosts_fi_fabric = nullptr;
Overlay<fi_ops_fabric> fabric_overlay;
Overlay<fi_ops_domain> domain_overlay;
Overlay<fi_ops> close_overlay;
Overlay<fi_ops_cq> read_overlay;
fid_cq* hosts_queue = nullptr;
void (*before_read)() = nullptr;

ssize_t read_queue(fid_cq* queue, void* entries, std::size_t count) {
  before_read();
  return read_overlay.original->read(queue, entries, count);
}

int close_queue(fid* queue) {
  hosts_queue = nullptr;
  queue->ops = close_overlay.original;
  return fi_close(queue);
}

int open_queue(fid_domain* domain, fi_cq_attr* attributes, fid_cq** queue, void* context) {
  domain->ops = domain_overlay.original;
  const int result = fi_cq_open(domain, attributes, queue, context);
  if (result != 0) return result;
  close_overlay.lay((*queue)->fid.ops, &fi_ops::close, close_queue);
  if ((*queue)->fid.ops->close == close_queue) hosts_queue = *queue;
  return result;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context) {
  fabric->ops = fabric_overlay.original;
  const int result = fi_domain(fabric, info, domain, context);
  if (result == 0) domain_overlay.lay((*domain)->ops, &fi_ops_domain::cq_open, open_queue);
  return result;
}

int open_fabric(fi_fabric_attr* attributes, fid_fabric** fabric, void* context) {
  const int result = hosts_fi_fabric(attributes, fabric, context);
  if (result == 0 && fabric_overlay.original == nullptr)
    fabric_overlay.lay((*fabric)->ops, &fi_ops_fabric::domain, open_domain);
  return result;
}

}  // namespace

void* catch_fabric(void* original) noexcept {
  hosts_fi_fabric = reinterpret_cast<decltype(hosts_fi_fabric)>(original);
  return reinterpret_cast<void*>(open_fabric);
}

bool call_before_reads(void (*hook)()) {
  if (hosts_queue == nullptr) return false;
  if (read_overlay.original == nullptr) {
    before_read = hook;
    read_overlay.lay(hosts_queue->ops, &fi_ops_cq::read, read_queue);
  }
  return read_overlay.original != nullptr;
}

}  // namespace transom::fabric::host_queue
