// A stand-in for AMD's HSA runtime, libhsa-runtime64.so.1. Beyond the rules of core.h:
//
// - A queued copy takes only memory that its GPU has been given access to.
// - It runs once its signal is looked at, and then stores to that signal, as an engine without PCIe atomics
// does.
// - Only the first GPU has an engine for rectangles.
//
// Agent and pool 1 and 2 are the GPUs', and 3 is the CPU's. An allocation's note is set once all GPUs have
// access.

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <utility>

#include "core.h"

namespace stand_in::amd {
namespace {

using Kind = Allocation::Kind;
constexpr Vendor kVendor = Vendor::rocm;
constexpr std::uint64_t kCpu = kGpus + 1;
constexpr std::uint64_t kKernelArguments = kCpu + 1;  ///< A second pool of the CPU's.

std::atomic<bool> started{false};
bool asked = false;  ///< A signal has been looked at since the last copy came.

struct Signal {
  hsa_signal_value_t value;
  bool pending = false;
  std::vector<Signal*> dependencies{};
  Queue copy{};
};

Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
Signal& signal_of(hsa_signal_t signal) { return *reinterpret_cast<Signal*>(signal.handle); }
bool is_gpu(std::uint64_t agent) { return agent >= 1 && agent <= kGpus; }
Gpu& gpu_of(std::uint64_t agent) { return gpu_of(kVendor, is_gpu(agent) ? static_cast<int>(agent) - 1 : 0); }

template <class Body>
hsa_status_t if_started(const Body& body) {
  Lock lock = lock_all();
  return started ? body(lock) : HSA_STATUS_ERROR_NOT_INITIALIZED;
}

template <class Value>
hsa_status_t give(void* to, Value value) {
  std::memcpy(to, &value, sizeof value);
  return HSA_STATUS_SUCCESS;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the chain of copies is long.
void advance(Signal& signal) {
  if (!signal.pending) return;
  for (Signal* dependency : signal.dependencies) {
    advance(*dependency);
    if (dependency->value != 0) return;
  }
  const Queue::State state = signal.copy.result();
  signal.pending = state == Queue::State::busy;
  if (!signal.pending) signal.value = state == Queue::State::idle ? 0 : -1;
}

/// Whether the side is a GPU's memory.
bool on_device(Side side, const Gpu& copier) {
  const Allocation* found = allocation_at(kVendor, side.address);
  if (found == nullptr || (found->note == 0 && (found->kind == Kind::pinned || found->gpu != &copier)))
    breach("a copy is given memory that its GPU has no access to");
  return found->kind != Kind::pinned;
}

hsa_status_t queue_copy(Side to, Side from, std::size_t width, std::size_t height, std::uint32_t count,
                        const hsa_signal_t* dependencies, hsa_signal_t completion) {
  if ((count == 0) != (dependencies == nullptr)) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  Signal& signal = signal_of(completion);
  if (signal.pending || signal.value != 1) breach("two copies share a signal, or it does not start at one");
  Job copy = make_copy(kVendor, to, from, width, height);
  if (!copy) breach("a copy crosses the end of an allocation");
  asked = false;
  signal.pending = true;
  signal.dependencies.clear();
  for (std::uint32_t i = 0; i < count; ++i) signal.dependencies.push_back(&signal_of(dependencies[i]));
  signal.copy.add(std::move(copy));
  return HSA_STATUS_SUCCESS;
}

}  // namespace
}  // namespace stand_in::amd

using namespace stand_in;
namespace hsa = stand_in::amd;

hsa_status_t hsa_init() { return hsa::started = true, HSA_STATUS_SUCCESS; }

hsa_status_t hsa_status_string(hsa_status_t /*status*/, const char** /*status_string*/) {
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

// Agents and pools.

hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void*), void* data) {
  if (!hsa::started) return HSA_STATUS_ERROR_NOT_INITIALIZED;
  for (const std::uint64_t agent : {hsa::kCpu, 1UL, 2UL}) {
    if (const hsa_status_t status = callback({agent}, data); status != HSA_STATUS_SUCCESS) return status;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  int name = 0;  // AMD's own attributes lie outside the enumeration's range.
  std::memcpy(&name, &attribute, sizeof name);
  return hsa::if_started([&](Lock&) {
    if (agent.handle == 0 || agent.handle > hsa::kCpu) return HSA_STATUS_ERROR_INVALID_AGENT;
    switch (name) {
      case HSA_AGENT_INFO_DEVICE:
        return hsa::give(value, hsa::is_gpu(agent.handle) ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
      case HSA_AMD_AGENT_INFO_DOMAIN: return hsa::give<std::uint32_t>(value, 0);
      case HSA_AMD_AGENT_INFO_BDFID: return hsa::give<std::uint32_t>(value, (0x30 + agent.handle) << 8);
      case HSA_AMD_AGENT_INFO_HDP_FLUSH:
        return hsa::give(value, hsa_amd_hdp_flush_t{&hsa::gpu_of(agent.handle).flush_register, nullptr});
      default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
  });
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent,
                                                hsa_status_t (*callback)(hsa_amd_memory_pool_t, void*),
                                                void* data) {
  const hsa_status_t first =
      agent.handle == hsa::kCpu ? callback({hsa::kKernelArguments}, data) : HSA_STATUS_SUCCESS;
  return first == HSA_STATUS_SUCCESS ? callback({agent.handle}, data) : first;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t memory_pool,
                                          hsa_amd_memory_pool_info_t attribute, void* value) {
  std::uint32_t flags = hsa::is_gpu(memory_pool.handle) ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED
                                                        : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  if (memory_pool.handle == hsa::kKernelArguments) flags |= HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
  switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT: return hsa::give(value, HSA_AMD_SEGMENT_GLOBAL);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: return hsa::give(value, flags);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: return hsa::give(value, true);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

// Memory.

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t memory_pool, size_t size, uint32_t flags,
                                          void** ptr) {
  return hsa::if_started([&](Lock& lock) {
    if (flags != 0) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    if (memory_pool.handle == hsa::kKernelArguments)
      breach("data is put in the uncached pool of kernel arguments");
    const Allocation* made =
        allocate(lock, hsa::gpu_of(memory_pool.handle),
                 hsa::is_gpu(memory_pool.handle) ? hsa::Kind::device : hsa::Kind::pinned, size);
    return made != nullptr ? hsa::give(ptr, made->address) : HSA_STATUS_ERROR_INVALID_ALLOCATION;
  });
}

hsa_status_t hsa_amd_memory_pool_free(void* ptr) {
  return hsa::if_started([&](Lock& lock) {
    return release(lock, hsa::kVendor, hsa::address_of(ptr), {hsa::Kind::device, hsa::Kind::pinned}),
           HSA_STATUS_SUCCESS;
  });
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t num_agents, const hsa_agent_t* /*agents*/,
                                         const uint32_t* flags, const void* ptr) {
  return hsa::if_started([&](Lock&) {
    Allocation* found = allocation_at(hsa::kVendor, hsa::address_of(ptr));
    if (found == nullptr || found->address != hsa::address_of(ptr) || flags != nullptr)
      return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    found->note = num_agents >= kGpus;
    return HSA_STATUS_SUCCESS;
  });
}

hsa_status_t hsa_amd_pointer_info(const void* ptr, hsa_amd_pointer_info_t* info, void* (* /*alloc*/)(size_t),
                                  uint32_t* /*num_agents_accessible*/, hsa_agent_t** /*accessible*/) {
  return hsa::if_started([&](Lock&) {
    if (info->size == 0) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    hsa_amd_pointer_info_t all{};
    all.size = std::min<std::uint32_t>(info->size, sizeof all);
    if (const Allocation* found = allocation_at(hsa::kVendor, hsa::address_of(ptr))) {
      all.type = found->kind == hsa::Kind::imported ? HSA_EXT_POINTER_TYPE_IPC : HSA_EXT_POINTER_TYPE_HSA;
      all.agentBaseAddress = reinterpret_cast<void*>(found->address);
      all.sizeInBytes = found->bytes;
      // The GPU of imported memory is hidden, as by ROCR_VISIBLE_DEVICES.
      if (found->kind != hsa::Kind::imported)
        all.agentOwner = {found->kind == hsa::Kind::pinned ? hsa::kCpu : found->gpu->ordinal + 1};
    }
    std::memcpy(info, &all, all.size);
    return HSA_STATUS_SUCCESS;
  });
}

hsa_status_t hsa_amd_ipc_memory_create(void* ptr, size_t len, hsa_amd_ipc_memory_t* handle) {
  return hsa::if_started([&](Lock&) {
    const Allocation* found = exportable(hsa::kVendor, hsa::address_of(ptr));
    const bool whole = found != nullptr && found->address == hsa::address_of(ptr) && found->bytes == len;
    static_assert(sizeof(Handle) == sizeof *handle);
    return whole ? hsa::give(handle, handle_of(*found)) : HSA_STATUS_ERROR_INVALID_ARGUMENT;
  });
}

hsa_status_t hsa_amd_ipc_memory_attach(const hsa_amd_ipc_memory_t* handle, size_t len, uint32_t num_agents,
                                       const hsa_agent_t* mapping_agents, void** mapped_ptr) {
  return hsa::if_started([&](Lock& lock) {
    Handle known{};
    std::memcpy(&known, handle, sizeof known);
    Gpu& gpu = hsa::gpu_of(num_agents != 0 ? mapping_agents->handle : 1);
    Allocation* imported = len == known.bytes ? import(lock, gpu, known, /*passed=*/false) : nullptr;
    if (imported == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    imported->note = num_agents != 1;
    return hsa::give(mapped_ptr, imported->address);
  });
}

hsa_status_t hsa_amd_ipc_memory_detach(void* mapped_ptr) {
  return hsa::if_started([&](Lock& lock) {
    return release(lock, hsa::kVendor, hsa::address_of(mapped_ptr), {hsa::Kind::imported}),
           HSA_STATUS_SUCCESS;
  });
}

extern "C" hsa_status_t hsa_amd_portable_export_dmabuf(const void* ptr, size_t /*size*/, int* dmabuf,
                                                       uint64_t* offset) {
  return hsa::if_started([&](Lock&) {
    const Allocation* found = exportable(hsa::kVendor, hsa::address_of(ptr));
    if (found == nullptr) return HSA_STATUS_ERROR_INVALID_ALLOCATION;
    *offset = hsa::address_of(ptr) - found->address;
    return hsa::give(dmabuf, export_dmabuf(found->address));
  });
}

extern "C" hsa_status_t hsa_amd_portable_close_dmabuf(int dmabuf) {
  if (::close(dmabuf) != 0) breach("a dmabuf is closed twice");
  return HSA_STATUS_SUCCESS;
}

// Copies.

hsa_status_t hsa_signal_create(hsa_signal_value_t initial_value, uint32_t /*num_consumers*/,
                               const hsa_agent_t* /*consumers*/, hsa_signal_t* signal) {
  return hsa::if_started(
      [&](Lock&) { return hsa::give(signal, hsa::address_of(new hsa::Signal{initial_value})); });
}

hsa_signal_value_t hsa_signal_load_scacquire(hsa_signal_t signal) {
  const Lock lock = lock_all();
  if (std::exchange(hsa::asked, true)) hsa::advance(hsa::signal_of(signal));
  return hsa::signal_of(signal).value;
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  const Lock lock = lock_all();
  if (hsa::signal_of(signal).pending) breach("a signal is changed while its copy runs");
  hsa::signal_of(signal).value = value;
}

hsa_status_t hsa_amd_memory_async_copy(void* dst, hsa_agent_t dst_agent, const void* src,
                                       hsa_agent_t src_agent, size_t size, uint32_t num_dep_signals,
                                       const hsa_signal_t* dep_signals, hsa_signal_t completion_signal) {
  return hsa::if_started([&](Lock&) {
    const Side to{hsa::address_of(dst), size};
    const Side from{hsa::address_of(src), size};
    const Gpu& copier = hsa::gpu_of(hsa::is_gpu(src_agent.handle) ? src_agent.handle : dst_agent.handle);
    if (hsa::on_device(to, copier) != hsa::is_gpu(dst_agent.handle) ||
        hsa::on_device(from, copier) != hsa::is_gpu(src_agent.handle))
      breach("a side of a copy has the wrong kind of agent");
    return hsa::queue_copy(to, from, size, 1, num_dep_signals, dep_signals, completion_signal);
  });
}

hsa_status_t hsa_amd_memory_async_copy_rect(const hsa_pitched_ptr_t* dst, const hsa_dim3_t* dst_offset,
                                            const hsa_pitched_ptr_t* src, const hsa_dim3_t* src_offset,
                                            const hsa_dim3_t* range, hsa_agent_t copy_agent,
                                            hsa_amd_copy_direction_t dir, uint32_t num_dep_signals,
                                            const hsa_signal_t* dep_signals, hsa_signal_t completion_signal) {
  return hsa::if_started([&](Lock&) {
    const Side to{hsa::address_of(dst->base), dst->pitch};
    const Side from{hsa::address_of(src->base), src->pitch};
    if (!hsa::is_gpu(copy_agent.handle)) return HSA_STATUS_ERROR_INVALID_AGENT;
    const Gpu& copier = hsa::gpu_of(copy_agent.handle);
    if (copier.ordinal != 0) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    if ((to.address | to.pitch | from.address | from.pitch) % 4 != 0) breach("a rectangle is not aligned");
    if (dir != (hsa::on_device(to, copier) ? 1 : 0) + (hsa::on_device(from, copier) ? 2 : 0))
      breach("a rectangle's direction is wrong");
    if ((dst_offset->x | dst_offset->y | src_offset->x | src_offset->y) != 0 || range->z != 1)
      breach("the stand-in copies only in two dimensions, from the origin");
    return hsa::queue_copy(to, from, range->x, range->y, num_dep_signals, dep_signals, completion_signal);
  });
}

hsa_status_t hsa_memory_copy(void* dst, const void* src, size_t size) {
  return hsa::if_started([&](Lock& lock) {
    for (const void* side : {static_cast<const void*>(dst), src}) {
      if (const Allocation* found = allocation_at(hsa::kVendor, hsa::address_of(side)))
        found->gpu->await_kernels(lock);
    }
    return copy_now(hsa::kVendor, hsa::address_of(dst), hsa::address_of(src), size)
               ? HSA_STATUS_SUCCESS
               : HSA_STATUS_ERROR_INVALID_ARGUMENT;
  });
}
