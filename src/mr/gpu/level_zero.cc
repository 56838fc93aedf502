// Intel's GPUs, through Level Zero.
//
// Nothing tells in which context the program has its memory, so Transom makes one of its own. The
// specification lets a context know only its own allocations, but Intel's driver looks them up for the whole
// process, and libfabric and MPICH rely on that too.

#include <level_zero/ze_api.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <deque>
#include <mutex>

#include "base/error.h"
#include "mr/gpu/calls.h"
#include "mr/gpu/vendors.h"
#include "mr/shm/local_peer.h"

namespace transom::mr {
namespace intel {
namespace {

// clang-format off
#define TRANSOM_LEVEL_ZERO_CALLS(CALL) \
  CALL(zeCommandListAppendBarrier) CALL(zeCommandListAppendMemoryCopy) \
  CALL(zeCommandListAppendMemoryCopyRegion) CALL(zeCommandListCreateImmediate) CALL(zeContextCreate) \
  CALL(zeContextSystemBarrier) CALL(zeDeviceGet) CALL(zeDeviceGetCommandQueueGroupProperties) \
  CALL(zeDeviceGetProperties) CALL(zeDeviceGetSubDevices) CALL(zeDevicePciGetPropertiesExt) CALL(zeDriverGet) \
  CALL(zeEventCreate) CALL(zeEventHostReset) CALL(zeEventPoolCreate) CALL(zeEventQueryStatus) \
  CALL(zeMemAllocDevice) CALL(zeMemAllocHost) CALL(zeMemAllocShared) CALL(zeMemCloseIpcHandle) CALL(zeMemFree) \
  CALL(zeMemGetAddressRange) CALL(zeMemGetAllocProperties) CALL(zeMemGetIpcHandle) CALL(zeMemOpenIpcHandle)
// clang-format on

TRANSOM_DEFINE_CALLS(TRANSOM_LEVEL_ZERO_CALLS) ze;

void check(ze_result_t result, const char* call) {
  if (result == ZE_RESULT_SUCCESS) return;
  const bool full = result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY ||
                    result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY ||
                    result == ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  fail(full ? Errc::no_memory : Errc::gpu, call, " failed: error ", Hex{result},
       result == ZE_RESULT_ERROR_DEVICE_LOST ? ", the device is lost" : "");
}

template <class Struct>
Struct tagged(ze_structure_type_t type) noexcept {
  Struct value{};
  value.stype = type;
  return value;
}

/// What a function lists that is asked first for the count. Empty if it fails.
template <class Item, class Get>
std::vector<Item> list_of(const Get& get, const Item& blank = {}) {
  std::uint32_t count = 0;
  if (get(&count, nullptr) != ZE_RESULT_SUCCESS || count == 0) return {};
  std::vector<Item> items(count, blank);
  items.resize(get(&count, items.data()) == ZE_RESULT_SUCCESS ? count : 0);
  return items;
}

/// The commands of an immediate list run in any order, so barriers part them. Only the barrier that `idle`
/// appends signals an event. All of it ends with the process.
class CommandList final : public CopyQueue {
 public:
  CommandList(ze_context_handle_t context, ze_device_handle_t device) : context_(context), device_(device) {
    auto queue = tagged<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    queue.ordinal = copy_engines();
    queue.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
    check(ze.zeCommandListCreateImmediate(context, device, &queue, &list_), "zeCommandListCreateImmediate");

    auto pool = tagged<ze_event_pool_desc_t>(ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
    pool.flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
    pool.count = 1;
    ze_event_pool_handle_t events = nullptr;
    check(ze.zeEventPoolCreate(context, &pool, 1, &device, &events), "zeEventPoolCreate");
    auto event = tagged<ze_event_desc_t>(ZE_STRUCTURE_TYPE_EVENT_DESC);
    event.signal = event.wait = ZE_EVENT_SCOPE_FLAG_HOST;
    check(ze.zeEventCreate(events, &event, &event_), "zeEventCreate");
  }

  void copy(const Rows& rows) override {
    if (std::exchange(unwatched_, true)) append_barrier(nullptr);
    if (rows.height > 1 && fits_region(rows.to, rows.to_pitch, rows.height) &&
        fits_region(rows.from, rows.from_pitch, rows.height)) {
      const ze_copy_region_t region{
          0, 0, 0, static_cast<std::uint32_t>(rows.width), static_cast<std::uint32_t>(rows.height), 0};
      return check(ze.zeCommandListAppendMemoryCopyRegion(list_, pointer_to(rows.to), &region, rows.to_pitch,
                                                          0, pointer_to(rows.from), &region, rows.from_pitch,
                                                          0, nullptr, 0, nullptr),
                   "zeCommandListAppendMemoryCopyRegion");
    }
    for (std::uint64_t index = 0; index < rows.height; ++index) {
      const Rows row = rows.slice(index);
      check(ze.zeCommandListAppendMemoryCopy(list_, pointer_to(row.to), pointer_to(row.from), row.width,
                                             nullptr, 0, nullptr),
            "zeCommandListAppendMemoryCopy");
    }
  }

  /// Intel's driver can do that only on some kernels. A memory barrier on the device is the next best: it is
  /// submitted across the same bus, behind the writes. It also shows whether the device is lost.
  void flush_nic_writes() override {
    if (ze.zeContextSystemBarrier(context_, device_) != ZE_RESULT_SUCCESS) unwatched_ = true;
  }

  bool idle() override {
    if (watching_) {
      const ze_result_t result = ze.zeEventQueryStatus(event_);
      if (result == ZE_RESULT_NOT_READY) return false;
      watching_ = false;
      const ze_result_t reset = ze.zeEventHostReset(event_);
      check(result, "zeEventQueryStatus");
      check(reset, "zeEventHostReset");
    }
    if (!std::exchange(unwatched_, false)) return true;
    append_barrier(event_);
    watching_ = true;
    return false;
  }

 private:
  /// The group of engines that only copy, since no kernel can occupy those. Otherwise any that copies.
  [[nodiscard]] std::uint32_t copy_engines() const {
    using Group = ze_command_queue_group_properties_t;
    const std::vector<Group> groups =
        list_of([&](std::uint32_t* count,
                    Group* all) { return ze.zeDeviceGetCommandQueueGroupProperties(device_, count, all); },
                tagged<Group>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES));
    const auto best = std::ranges::min_element(groups, {}, [](const Group& group) {
      return std::pair((group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY) == 0,
                       (group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) != 0);
    });
    return best - groups.begin();
  }

  /// Intel's driver works out a region's place in 32 bits, from the start of its allocation.
  [[nodiscard]] bool fits_region(Address start, std::uint64_t pitch, std::uint64_t height) const noexcept {
    void* base = nullptr;
    return ze.zeMemGetAddressRange(context_, pointer_to(start), &base, nullptr) == ZE_RESULT_SUCCESS &&
           pitch <= UINT32_MAX / height && start - address_of(base) + pitch * height <= UINT32_MAX;
  }

  void append_barrier(ze_event_handle_t signal) {
    check(ze.zeCommandListAppendBarrier(list_, signal, 0, nullptr), "zeCommandListAppendBarrier");
  }

  ze_context_handle_t context_;
  ze_device_handle_t device_;
  ze_command_list_handle_t list_ = nullptr;
  ze_event_handle_t event_ = nullptr;
  bool watching_ = false;   ///< The event is yet to be seen signalled.
  bool unwatched_ = false;  ///< Something has come since the last barrier that signals it.
};

/// A device, or one tile of it.
class Device final : public Gpu {
 public:
  /// A tile has its parent's ordinal and number. `scaled` is true of a parent of several.
  Device(ze_context_handle_t context, ze_device_handle_t handle, int ordinal, int number,
         bool scaled) noexcept
      : context_(context), handle_(handle), ordinal_(ordinal), number_(number), scaled_(scaled) {}

  [[nodiscard]] ze_device_handle_t handle() const noexcept { return handle_; }

  [[nodiscard]] int number() noexcept override { return number_; }

  [[nodiscard]] fabric::Device device() noexcept override {
    return {fabric::Vendor::level_zero, /*needs_flush=*/true, ordinal_, static_cast<Gpu*>(this)};
  }

  [[nodiscard]] std::optional<fabric::PciAddress> pci_address() const noexcept override {
    auto pci = tagged<ze_pci_ext_properties_t>(ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
    if (ze.zeDevicePciGetPropertiesExt(handle_, &pci) != ZE_RESULT_SUCCESS) return std::nullopt;
    return fabric::PciAddress{pci.address.domain, pci.address.bus, pci.address.device, pci.address.function};
  }

  std::optional<DmabufExport> export_dmabuf(Address begin, std::uint64_t /*bytes*/) override {
    auto file = tagged<ze_external_memory_export_fd_t>(ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD);
    file.flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
    auto properties =
        tagged<ze_memory_allocation_properties_t>(ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
    properties.pNext = &file;
    void* base = nullptr;
    if (scaled_ ||
        ze.zeMemGetAddressRange(context_, pointer_to(begin), &base, nullptr) != ZE_RESULT_SUCCESS ||
        !starts_its_file(base) ||
        ze.zeMemGetAllocProperties(context_, base, &properties, nullptr) != ZE_RESULT_SUCCESS)
      return std::nullopt;
    return DmabufExport{{file.fd, static_cast<std::uint64_t>(begin - address_of(base))}, nullptr};
  }

  std::unique_ptr<CopyQueue> open_queue() override {
    return std::make_unique<CommandList>(context_, handle_);
  }

  GpuMemory allocate(MemoryKind kind, std::uint64_t bytes) override {
    const auto device = tagged<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    const auto host = tagged<ze_host_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    void* memory = nullptr;
    if (kind == MemoryKind::pinned) {
      check(ze.zeMemAllocHost(context_, &host, bytes, kCacheLine, &memory), "zeMemAllocHost");
    } else if (kind == MemoryKind::managed) {
      check(ze.zeMemAllocShared(context_, &device, &host, bytes, kCacheLine, handle_, &memory),
            "zeMemAllocShared");
    } else {
      check(ze.zeMemAllocDevice(context_, &device, bytes, kCacheLine, handle_, &memory), "zeMemAllocDevice");
    }
    return {static_cast<std::byte*>(memory), [this](std::byte* data) { ze.zeMemFree(context_, data); }};
  }

  std::optional<IpcHandle> handle_of(const Allocation& allocation) override {
    ze_ipc_mem_handle_t handle{};
    if (allocation.managed || scaled_ ||
        ze.zeMemGetIpcHandle(context_, pointer_to(allocation.begin), &handle) != ZE_RESULT_SUCCESS)
      return std::nullopt;
    return IpcHandle{std::bit_cast<decltype(IpcHandle::opaque)>(handle),
                     static_cast<std::uint64_t>(allocation.end - allocation.begin)};
  }

  /// A handle starts with a file descriptor of the owner's.
  GpuMemory map(const IpcHandle& handle, const LocalPeer& owner) override {
    auto opaque = handle.opaque;
    const auto file = std::make_shared<File>(owner.duplicate_file(load<int>(opaque.data())));
    store(opaque.data(), file->get());
    void* memory = nullptr;
    check(ze.zeMemOpenIpcHandle(context_, handle_, std::bit_cast<ze_ipc_mem_handle_t>(opaque), 0, &memory),
          "zeMemOpenIpcHandle");
    return {static_cast<std::byte*>(memory),
            [this, file](std::byte* data) { ze.zeMemCloseIpcHandle(context_, data); }};
  }

 private:
  /// Intel's driver cuts small allocations from a pool, and exports the whole pool. Only an IPC handle shows
  /// that, by an offset after its file descriptor.
  [[nodiscard]] bool starts_its_file(const void* base) const noexcept {
    ze_ipc_mem_handle_t handle{};
    return ze.zeMemGetIpcHandle(context_, base, &handle) == ZE_RESULT_SUCCESS &&
           std::bit_cast<std::array<std::uint64_t, 8>>(handle)[1] == 0;
  }

  ze_context_handle_t context_;
  ze_device_handle_t handle_;
  int ordinal_;
  int number_;
  bool scaled_;  ///< An allocation is spread over the tiles, and one file descriptor covers only a part.
};

/// One of the loader's drivers that has GPUs.
struct Platform {
  ze_context_handle_t context = nullptr;
  std::deque<Device> devices;
  std::deque<Device> tiles;
};

class Driver final : public GpuDriver {
 public:
  explicit Driver(const SharedLibrary& library) noexcept { ze.bind(library); }

  std::optional<Allocation> find(Address address) override {
    const std::optional<Found> found = look_up(address);
    if (!found || found->type == ZE_MEMORY_TYPE_HOST) return std::nullopt;
    if (ze.missing != nullptr)
      fail(Errc::gpu, "the loader has no ", ze.missing, "; Transom needs one for Level Zero 1.3 or later");
    return Allocation{found->device, found->begin, found->end, found->type == ZE_MEMORY_TYPE_SHARED};
  }

  std::optional<Extent> extent_at(Address address) noexcept override {
    const std::optional<Found> found = look_up(address);
    if (!found) return std::nullopt;
    const bool on_host = found->type == ZE_MEMORY_TYPE_HOST;
    // Another platform's devices would not reach its host memory.
    return Extent{found->begin, found->end, on_host, fabric::Vendor::level_zero,
                  on_host && platforms_.size() == 1 ? nullptr : found->device};
  }

  std::vector<Gpu*> gpus() override {
    std::vector<Gpu*> all;
    if (!started() || ze.missing != nullptr) return all;
    for (Platform& platform : platforms_) {
      for (Device& device : platform.devices) all.push_back(&device);
    }
    return all;
  }

 private:
  struct Found {
    ze_memory_type_t type;
    Device* device;  ///< The platform's first, for memory that belongs to none.
    Address begin;
    Address end;
  };

  std::optional<Found> look_up(Address address) noexcept {
    if (!started()) return std::nullopt;
    for (Platform& platform : platforms_) {
      auto properties =
          tagged<ze_memory_allocation_properties_t>(ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
      ze_device_handle_t handle = nullptr;
      void* base = nullptr;
      std::size_t bytes = 0;
      if (ze.zeMemGetAllocProperties(platform.context, pointer_to(address), &properties, &handle) !=
              ZE_RESULT_SUCCESS ||
          properties.type == ZE_MEMORY_TYPE_UNKNOWN ||
          ze.zeMemGetAddressRange(platform.context, pointer_to(address), &base, &bytes) != ZE_RESULT_SUCCESS)
        continue;
      Device* device = &platform.devices.front();
      for (std::deque<Device>* list : {&platform.devices, &platform.tiles}) {
        if (const auto known = std::ranges::find(*list, handle, &Device::handle); known != list->end())
          device = &*known;
      }
      return Found{properties.type, device, address_of(base), address_of(base) + static_cast<Address>(bytes)};
    }
    return std::nullopt;
  }

  /// False until the program has called zeInit. The loader sets itself up with its first caller's flags, so
  /// Transom must not be that caller.
  bool started() noexcept {
    if (started_.load(std::memory_order_acquire)) return true;
    if (ze.zeDriverGet == nullptr) return false;
    const auto drivers = list_of<ze_driver_handle_t>(ze.zeDriverGet);
    if (drivers.empty()) return false;
    const std::lock_guard lock(mutex_);
    if (started_.load(std::memory_order_relaxed)) return true;
    for (std::size_t index = 0; index < drivers.size(); ++index)
      add_platform(drivers[index], static_cast<int>(index));
    started_.store(true, std::memory_order_release);
    return true;
  }

  void add_platform(ze_driver_handle_t driver, int index) {
    const auto devices = list_of<ze_device_handle_t>(
        [&](std::uint32_t* count, ze_device_handle_t* all) { return ze.zeDeviceGet(driver, count, all); });
    auto first = tagged<ze_device_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    const auto description = tagged<ze_context_desc_t>(ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    ze_context_handle_t context = nullptr;
    if (devices.empty() || ze.zeDeviceGetProperties(devices.front(), &first) != ZE_RESULT_SUCCESS ||
        first.type != ZE_DEVICE_TYPE_GPU ||
        ze.zeContextCreate(driver, &description, &context) != ZE_RESULT_SUCCESS)
      return;
    Platform& platform = platforms_.emplace_back();
    platform.context = context;
    int ordinal = index << 16;  // As libfabric numbers them.
    for (ze_device_handle_t device : devices) {
      const auto tiles = list_of<ze_device_handle_t>([&](std::uint32_t* count, ze_device_handle_t* all) {
        return ze.zeDeviceGetSubDevices(device, count, all);
      });
      platform.devices.emplace_back(context, device, ordinal, devices_, tiles.size() > 1);
      for (ze_device_handle_t tile : tiles)
        platform.tiles.emplace_back(context, tile, ordinal, devices_, false);
      ++ordinal;
      ++devices_;
    }
  }

  std::mutex mutex_;
  std::atomic<bool> started_{false};
  int devices_ = 0;
  std::deque<Platform> platforms_;  ///< Constant once started.
};

}  // namespace
}  // namespace intel

GpuDriver& open_level_zero(const SharedLibrary& library) {
  static auto& driver = *new intel::Driver(library);
  return driver;
}

}  // namespace transom::mr
