// A stand-in for Intel's driver, which the real loader takes by ZE_ENABLE_ALT_DRIVERS. Beyond the rules of
// core.h:
//
// - A list reaches only its own device's memory and host allocations, unless it is synchronous.
// - The commands of a list on the compute engines wait for the program's kernels.
// - An IPC handle opens only if its file descriptor has been passed on.
// - As in Intel's, any context knows all allocations, a region must end within 4 GiB of its allocation's
// start, and
//   zeContextSystemBarrier may fail: here on the first device. A barrier in a list flushes a NIC's writes
//   too.
//
// Its second device has two tiles. An allocation's note is the device or tile that it was made on.

#include <level_zero/ze_ddi.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>

#include "core.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the header leaves these types to the driver.
struct _ze_driver_handle_t {};
struct _ze_context_handle_t {};

struct _ze_device_handle_t {
  int ordinal;
  std::uint32_t tiles;
};

struct _ze_event_pool_handle_t {
  ze_context_handle_t context;
  ze_event_pool_desc_t description;
};

struct _ze_command_list_handle_t {
  ze_context_handle_t context;
  stand_in::Gpu& gpu;
  ze_command_queue_desc_t description;
  stand_in::Queue queue{};
};

struct _ze_event_handle_t {
  ze_event_pool_handle_t pool;
  bool flushes_for_host;
  ze_command_list_handle_t list = nullptr;  ///< That is to signal it.
  bool signalled = false;
};
// NOLINTEND(bugprone-reserved-identifier)

namespace stand_in::intel {
namespace {

using Kind = Allocation::Kind;
constexpr Vendor kVendor = Vendor::level_zero;
constexpr std::uint32_t kComputeEngines = 0;

struct IpcHandle {
  std::uint64_t file;
  std::uint64_t offset_in_pool;
  Handle rest;
};

std::atomic<bool> started{false};
_ze_driver_handle_t driver;
std::array<_ze_device_handle_t, kGpus> devices{{{0, 0}, {1, 2}}};
std::array<_ze_device_handle_t, 2> tiles{{{1, 0}, {1, 0}}};

Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

template <class Struct>
void require_type(const Struct* given, ze_structure_type_t type) {
  if (given->stype != type) breach("a structure has the wrong stype");
}

template <class Item>
ze_result_t list(Item* all, std::uint32_t size, std::uint32_t* count, Item** into) {
  *count = *count == 0 ? size : std::min(*count, size);
  for (std::uint32_t i = 0; into != nullptr && i < *count; ++i) into[i] = &all[i];
  return ZE_RESULT_SUCCESS;
}

ze_result_t give(Allocation* made, ze_device_handle_t device, void** address) {
  if (made == nullptr) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  made->note = address_of(device);
  *address = reinterpret_cast<void*>(made->address);
  return ZE_RESULT_SUCCESS;
}

ze_result_t allocate_on(ze_device_handle_t device, Kind kind, std::size_t bytes, void** address) {
  Lock lock = lock_all();
  return give(allocate(lock, gpu_of(kVendor, device != nullptr ? device->ordinal : 0), kind, bytes), device,
              address);
}

ze_result_t release_as(const void* address, std::initializer_list<Kind> kinds) {
  Lock lock = lock_all();
  release(lock, kVendor, address_of(address), kinds);
  return ZE_RESULT_SUCCESS;
}

ze_device_handle_t device_of(const Allocation& allocation) {
  return allocation.kind == Kind::pooled ? devices.data()
                                         : reinterpret_cast<ze_device_handle_t>(allocation.note);
}

/// Null if the allocation is not device memory that one file descriptor covers.
const Allocation* exportable_at(const void* address) {
  const Allocation* found = exportable(kVendor, address_of(address));
  if (found != nullptr && (found->address != address_of(address) || device_of(*found)->tiles > 1))
    breach("what is exported is not a whole allocation on one tile");
  return found;
}

ze_result_t describe(ze_context_handle_t /*context*/, const void* address,
                     ze_memory_allocation_properties_t* properties, ze_device_handle_t* device) {
  require_type(properties, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
  const Lock lock = lock_all();
  const Allocation* found = allocation_at(kVendor, address_of(address));
  properties->type = found == nullptr               ? ZE_MEMORY_TYPE_UNKNOWN
                     : found->kind == Kind::pinned  ? ZE_MEMORY_TYPE_HOST
                     : found->kind == Kind::managed ? ZE_MEMORY_TYPE_SHARED
                                                    : ZE_MEMORY_TYPE_DEVICE;
  if (found != nullptr && device != nullptr) *device = device_of(*found);
  auto* file = static_cast<ze_external_memory_export_fd_t*>(properties->pNext);
  if (file == nullptr) return ZE_RESULT_SUCCESS;
  require_type(file, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD);
  if (exportable_at(address) == nullptr) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  // The descriptor stays the driver's.
  static std::map<Address, int> exported;
  const auto [entry, is_new] = exported.try_emplace(found->address);
  if (is_new) entry->second = export_dmabuf(found->address);
  if (stand_in_dmabuf_start(entry->second) != address) breach("the driver's dmabuf has been closed");
  file->fd = entry->second;
  return ZE_RESULT_SUCCESS;
}

void signal(_ze_command_list_handle_t& list, ze_event_handle_t event) {
  if (event == nullptr) return;
  if (event->pool->context != list.context) breach("an event is of another context than its list");
  if (event->signalled || event->list != nullptr) breach("an event is used again before it has been reset");
  event->list = &list;
  list.queue.add([event] { return event->signalled = true; });
}

ze_result_t append_copy(_ze_command_list_handle_t& list, Side to, Side from, std::size_t width,
                        std::size_t height, ze_event_handle_t event, std::uint32_t waits) {
  if (event != nullptr || waits != 0) breach("the stand-in has events only on barriers");
  Lock lock = lock_all();
  if (list.description.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS) {
    list.gpu.await_kernels(lock);
    return copy_now(kVendor, to.address, from.address, width) ? ZE_RESULT_SUCCESS
                                                              : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  for (const Side side : {to, from}) {
    const Allocation* found = allocation_at(kVendor, side.address);
    if (found == nullptr || (found->kind != Kind::pinned && found->gpu != &list.gpu))
      breach("a list is given memory that its device need not reach");
    if (height > 1 && side.address - found->address + side.pitch * height > UINT32_MAX)
      breach("a region's place does not fit 32 bits");
  }
  Job copy = make_copy(kVendor, to, from, width, height);
  if (!copy) breach("a copy crosses the end of an allocation");
  list.queue.add([&list, copy = std::move(copy)] {
    return (list.description.ordinal != kComputeEngines || list.gpu.kernels.run()) && copy();
  });
  return ZE_RESULT_SUCCESS;
}

}  // namespace
}  // namespace stand_in::intel

using namespace stand_in;
namespace ze = stand_in::intel;

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t /*version*/, ze_global_dditable_t* table) {
  table->pfnInit = [](ze_init_flags_t) { return ze::started = true, ZE_RESULT_SUCCESS; };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t /*version*/, ze_driver_dditable_t* table) {
  table->pfnGet = [](std::uint32_t* count, ze_driver_handle_t* all) {
    return ze::started ? ze::list(&ze::driver, 1, count, all) : ZE_RESULT_ERROR_UNINITIALIZED;
  };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t /*version*/, ze_device_dditable_t* table) {
  table->pfnGet = [](ze_driver_handle_t, std::uint32_t* count, ze_device_handle_t* all) {
    return ze::list(ze::devices.data(), kGpus, count, all);
  };
  table->pfnGetSubDevices = [](ze_device_handle_t device, std::uint32_t* count, ze_device_handle_t* all) {
    return ze::list(ze::tiles.data(), device->tiles, count, all);
  };
  table->pfnGetProperties = [](ze_device_handle_t, ze_device_properties_t* properties) {
    ze::require_type(properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    return properties->type = ZE_DEVICE_TYPE_GPU, ZE_RESULT_SUCCESS;
  };
  table->pfnGetCommandQueueGroupProperties = [](ze_device_handle_t, std::uint32_t* count,
                                                ze_command_queue_group_properties_t* groups) {
    *count = 2;
    for (std::uint32_t i = 0; groups != nullptr && i < *count; ++i) {
      ze::require_type(&groups[i], ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
      groups[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
      if (i == ze::kComputeEngines) groups[i].flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    }
    return ZE_RESULT_SUCCESS;
  };
  table->pfnPciGetPropertiesExt = [](ze_device_handle_t device, ze_pci_ext_properties_t* properties) {
    ze::require_type(properties, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
    properties->address = {0, 0x20U + device->ordinal, 0, 0};
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t /*version*/, ze_context_dditable_t* table) {
  table->pfnCreate = [](ze_driver_handle_t, const ze_context_desc_t* description,
                        ze_context_handle_t* context) {
    ze::require_type(description, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    return *context = new _ze_context_handle_t, ZE_RESULT_SUCCESS;
  };
  table->pfnSystemBarrier = [](ze_context_handle_t, ze_device_handle_t device) {
    if (device->ordinal == 0) return ZE_RESULT_ERROR_UNKNOWN;
    const Lock lock = lock_all();
    return gpu_of(ze::kVendor, device->ordinal).flush(), ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t /*version*/, ze_mem_dditable_t* table) {
  using ze::Kind;
  table->pfnAllocDevice = [](ze_context_handle_t, const ze_device_mem_alloc_desc_t* description, size_t bytes,
                             size_t, ze_device_handle_t device, void** address) {
    ze::require_type(description, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    return ze::allocate_on(device, Kind::device, bytes, address);
  };
  table->pfnAllocShared = [](ze_context_handle_t, const ze_device_mem_alloc_desc_t*,
                             const ze_host_mem_alloc_desc_t*, size_t bytes, size_t, ze_device_handle_t device,
                             void** address) {
    return ze::allocate_on(device, Kind::managed, bytes, address);
  };
  table->pfnAllocHost = [](ze_context_handle_t, const ze_host_mem_alloc_desc_t* description, size_t bytes,
                           size_t, void** address) {
    ze::require_type(description, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    return ze::allocate_on(nullptr, Kind::pinned, bytes, address);
  };
  table->pfnFree = [](ze_context_handle_t, void* address) {
    return ze::release_as(address, {Kind::device, Kind::managed, Kind::pinned});
  };
  table->pfnGetAllocProperties = ze::describe;
  table->pfnGetAddressRange = [](ze_context_handle_t, const void* address, void** base, size_t* bytes) {
    const Lock lock = lock_all();
    const Allocation* found = allocation_at(ze::kVendor, ze::address_of(address));
    if (found == nullptr) return ZE_RESULT_ERROR_UNKNOWN;
    if (base != nullptr) *base = reinterpret_cast<void*>(found->address);
    if (bytes != nullptr) *bytes = found->bytes;
    return ZE_RESULT_SUCCESS;
  };
  table->pfnGetIpcHandle = [](ze_context_handle_t, const void* address, ze_ipc_mem_handle_t* opaque) {
    const Lock lock = lock_all();
    const Allocation* found = ze::exportable_at(address);
    if (found == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    const ze::IpcHandle handle{static_cast<std::uint64_t>(handle_of(*found).file), 0, handle_of(*found)};
    std::memcpy(opaque, &handle, sizeof handle);
    return ZE_RESULT_SUCCESS;
  };
  table->pfnOpenIpcHandle = [](ze_context_handle_t, ze_device_handle_t device, ze_ipc_mem_handle_t opaque,
                               ze_ipc_memory_flags_t, void** address) {
    ze::IpcHandle given{};
    std::memcpy(&given, &opaque, sizeof given);
    Handle& handle = given.rest;
    handle.file = static_cast<int>(given.file);
    Lock lock = lock_all();
    Allocation* imported = import(lock, gpu_of(ze::kVendor, device->ordinal), handle, /*passed=*/true);
    return imported != nullptr ? ze::give(imported, device, address) : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  };
  table->pfnCloseIpcHandle = [](ze_context_handle_t, const void* address) {
    return ze::release_as(address, {Kind::imported});
  };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t /*version*/, ze_command_list_dditable_t* table) {
  table->pfnCreateImmediate = [](ze_context_handle_t context, ze_device_handle_t device,
                                 const ze_command_queue_desc_t* description, ze_command_list_handle_t* list) {
    ze::require_type(description, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    Lock lock = lock_all();
    Gpu& gpu = gpu_of(ze::kVendor, device->ordinal);
    gpu.await_kernels(lock);
    return *list = new _ze_command_list_handle_t{context, gpu, *description}, ZE_RESULT_SUCCESS;
  };
  table->pfnAppendMemoryCopy = [](ze_command_list_handle_t list, void* to, const void* from, size_t bytes,
                                  ze_event_handle_t event, std::uint32_t waits, ze_event_handle_t*) {
    return ze::append_copy(*list, {ze::address_of(to), bytes}, {ze::address_of(from), bytes}, bytes, 1, event,
                           waits);
  };
  table->pfnAppendMemoryCopyRegion = [](ze_command_list_handle_t list, void* to, const ze_copy_region_t* into,
                                        std::uint32_t to_pitch, std::uint32_t, const void* from,
                                        const ze_copy_region_t* out_of, std::uint32_t from_pitch,
                                        std::uint32_t, ze_event_handle_t event, std::uint32_t waits,
                                        ze_event_handle_t*) {
    if (std::memcmp(into, out_of, sizeof *into) != 0 || (into->originX | into->originY | into->depth) != 0)
      breach("the stand-in copies only like regions, in two dimensions, from their origin");
    return ze::append_copy(*list, {ze::address_of(to), to_pitch}, {ze::address_of(from), from_pitch},
                           into->width, into->height, event, waits);
  };
  table->pfnAppendBarrier = [](ze_command_list_handle_t list, ze_event_handle_t event, std::uint32_t waits,
                               ze_event_handle_t*) {
    if (waits != 0) breach("the stand-in has no barrier that waits for events");
    const Lock lock = lock_all();
    list->queue.add_barrier();
    ze::signal(*list, event);
    list->queue.add([list] { return list->gpu.flush(), true; });
    list->queue.add_barrier();
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t /*version*/, ze_event_pool_dditable_t* table) {
  table->pfnCreate = [](ze_context_handle_t context, const ze_event_pool_desc_t* description, std::uint32_t,
                        ze_device_handle_t*, ze_event_pool_handle_t* pool) {
    ze::require_type(description, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
    return *pool = new _ze_event_pool_handle_t{context, *description}, ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t /*version*/, ze_event_dditable_t* table) {
  table->pfnCreate = [](ze_event_pool_handle_t pool, const ze_event_desc_t* description,
                        ze_event_handle_t* event) {
    ze::require_type(description, ZE_STRUCTURE_TYPE_EVENT_DESC);
    if (description->index >= pool->description.count) breach("an event lies beyond its pool");
    return *event = new _ze_event_handle_t{pool, (description->signal & ZE_EVENT_SCOPE_FLAG_HOST) != 0},
           ZE_RESULT_SUCCESS;
  };
  table->pfnQueryStatus = [](ze_event_handle_t event) {
    if ((event->pool->description.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) == 0 || !event->flushes_for_host)
      breach("the host waits for an event that does not show it the data");
    const Lock lock = lock_all();
    if (event->list != nullptr && !event->signalled && event->list->queue.query() == Queue::State::failed)
      return event->signalled = true, ZE_RESULT_ERROR_DEVICE_LOST;
    return event->signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
  };
  table->pfnHostReset = [](ze_event_handle_t event) {
    const Lock lock = lock_all();
    if (event->list != nullptr && !event->signalled)
      breach("an event is reset while a command is to signal it");
    *event = {event->pool, event->flushes_for_host};
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}
