// Catching a host MPI's completion queue, on a provider that is only tables.

#include "fabric/api/host_queue.h"

#include <rdma/fi_domain.h>

#include <catch2/catch.hpp>

namespace transom::fabric {
namespace {

struct TablesOnly {
  TablesOnly() {
    fabric_ops.size = sizeof fabric_ops;
    fabric_ops.domain = [](fid_fabric*, fi_info*, fid_domain** out, void* self) {
      return *out = &static_cast<TablesOnly*>(self)->domain, 0;
    };
    domain_ops.size = sizeof domain_ops;
    domain_ops.cq_open = [](fid_domain*, fi_cq_attr*, fid_cq** out, void* self) {
      return *out = &static_cast<TablesOnly*>(self)->queue, 0;
    };
    queue_ops.size = sizeof queue_ops;
    queue_ops.read = [](fid_cq*, void*, std::size_t count) { return static_cast<ssize_t>(count); };
    fid_ops.size = sizeof fid_ops;
    fid_ops.close = [](fid*) { return 7; };
    fabric.ops = &fabric_ops;
    domain.ops = &domain_ops;
    queue.ops = &queue_ops;
    queue.fid.ops = &fid_ops;
  }

  static int open(fi_fabric_attr* /*attributes*/, fid_fabric** out, void* self) {
    return *out = &static_cast<TablesOnly*>(self)->fabric, 0;
  }

  fi_ops_fabric fabric_ops{};
  fi_ops_domain domain_ops{};
  fi_ops_cq queue_ops{};
  fi_ops fid_ops{};
  fid_fabric fabric{};
  fid_domain domain{};
  fid_cq queue{};
};

TEST_CASE(
    "the host MPI's queue is read as before until a hook is wanted, and is forgotten once it is closed") {
  static int hooked = 0;
  const auto hook = [] { ++hooked; };
  TablesOnly provider;
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_cq* queue = nullptr;
  auto* open = reinterpret_cast<decltype(&TablesOnly::open)>(
      host_queue::catch_fabric(reinterpret_cast<void*>(TablesOnly::open)));
  CHECK_FALSE(host_queue::call_before_reads(hook));
  REQUIRE(open(nullptr, &fabric, &provider) == 0);
  REQUIRE(fi_domain(fabric, nullptr, &domain, &provider) == 0);
  REQUIRE(fi_cq_open(domain, nullptr, &queue, &provider) == 0);
  CHECK((fabric->ops == &provider.fabric_ops && domain->ops == &provider.domain_ops));
  CHECK(queue->ops == &provider.queue_ops);

  CHECK(host_queue::call_before_reads(hook));
  CHECK(host_queue::call_before_reads(hook));
  CHECK((fi_cq_read(queue, nullptr, 3) == 3 && hooked == 1));
  CHECK(fi_close(&queue->fid) == 7);
  CHECK_FALSE(host_queue::call_before_reads(hook));
}

}  // namespace
}  // namespace transom::fabric
