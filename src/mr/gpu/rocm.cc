// AMD's GPUs, through the HSA runtime, on which HIP and OpenMP offload both sit.
//
// HIP's managed memory is system memory to that runtime: the CPU may touch it, and the kernel moves it back.

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "base/error.h"
#include "mr/gpu/calls.h"
#include "mr/gpu/vendors.h"

namespace transom::mr {
namespace amd {
namespace {

// clang-format off
#define TRANSOM_HSA_CALLS(CALL) \
  CALL(hsa_agent_get_info) CALL(hsa_amd_agent_iterate_memory_pools) CALL(hsa_amd_agents_allow_access) \
  CALL(hsa_amd_ipc_memory_attach) CALL(hsa_amd_ipc_memory_create) CALL(hsa_amd_ipc_memory_detach) \
  CALL(hsa_amd_memory_async_copy) CALL(hsa_amd_memory_async_copy_rect) CALL(hsa_amd_memory_pool_allocate) \
  CALL(hsa_amd_memory_pool_free) CALL(hsa_amd_memory_pool_get_info) CALL(hsa_amd_pointer_info) \
  CALL(hsa_iterate_agents) CALL(hsa_signal_create) CALL(hsa_signal_load_scacquire) \
  CALL(hsa_signal_store_screlease) CALL(hsa_status_string)
// clang-format on

TRANSOM_DEFINE_CALLS(TRANSOM_HSA_CALLS) hsa;

// From ROCm 5.6 on.
hsa_status_t (*portable_export_dmabuf)(const void* address, std::size_t bytes, int* file,
                                       std::uint64_t* offset);
hsa_status_t (*portable_close_dmabuf)(int file);

void check(hsa_status_t status, const char* call) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* text = nullptr;
  hsa.hsa_status_string(status, &text);
  const bool full =
      status == HSA_STATUS_ERROR_OUT_OF_RESOURCES || status == HSA_STATUS_ERROR_INVALID_ALLOCATION;
  fail(full ? Errc::no_memory : Errc::gpu, call,
       " failed: ", text != nullptr ? text : concat("error ", Hex{status}));
}

/// Nothing if the agent lacks the attribute.
template <class Value>
std::optional<Value> attribute_of(hsa_agent_t agent, int name) noexcept {
  Value value{};
  if (hsa.hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(name), &value) != HSA_STATUS_SUCCESS)
    return std::nullopt;
  return value;
}

bool is(hsa_device_type_t type, hsa_agent_t agent) noexcept {
  return attribute_of<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE) == type;
}

/// A callback for the runtime's iterators, which appends to a vector.
template <class Item>
hsa_status_t collect(Item item, void* all) {
  static_cast<std::vector<Item>*>(all)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

/// Nothing unless the address is in a GPU's memory. Imported memory has no owner if its GPU is hidden from
/// this process.
std::optional<hsa_amd_pointer_info_t> device_memory_at(Address address) noexcept {
  hsa_amd_pointer_info_t info{};
  info.size = sizeof info;
  if (hsa.hsa_amd_pointer_info == nullptr ||
      hsa.hsa_amd_pointer_info(pointer_to(address), &info, nullptr, nullptr, nullptr) != HSA_STATUS_SUCCESS ||
      info.type == HSA_EXT_POINTER_TYPE_UNKNOWN || info.type == HSA_EXT_POINTER_TYPE_LOCKED)
    return std::nullopt;
  const bool hidden = info.type == HSA_EXT_POINTER_TYPE_IPC && info.agentOwner.handle == 0;
  return hidden || is(HSA_DEVICE_TYPE_GPU, info.agentOwner) ? std::optional(info) : std::nullopt;
}

/// The runtime has no queue of copies. Each copy has a signal, and depends on that of the one before. They
/// cannot share one: without PCIe atomics, an engine stores a value where it would subtract.
class CopyChain final : public CopyQueue {
 public:
  CopyChain(hsa_agent_t gpu, hsa_agent_t cpu) : gpu_(gpu), cpu_(cpu) {
    for (hsa_signal_t& signal : signals_)
      check(hsa.hsa_signal_create(0, 0, nullptr, &signal), "hsa_signal_create");
  }

  void copy(const Rows& rows) override {
    waiting_.push_back(
        {rows, device_memory_at(rows.to).has_value(), device_memory_at(rows.from).has_value()});
    submit();
  }

  /// The host data path caches writes from the bus. A GPU that has no register for it needs no flush.
  void flush_nic_writes() override {
    const auto registers = attribute_of<hsa_amd_hdp_flush_t>(gpu_, HSA_AMD_AGENT_INFO_HDP_FLUSH);
    volatile std::uint32_t* control = registers ? registers->HDP_MEM_FLUSH_CNTL : nullptr;
    if (control == nullptr) return;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    __atomic_store_n(control, 1, __ATOMIC_RELAXED);
    std::ignore = __atomic_load_n(control, __ATOMIC_RELAXED);  // A read cannot pass the write.
  }

  bool idle() override {
    for (; finished_ < submitted_; ++finished_) {
      const hsa_signal_value_t value = hsa.hsa_signal_load_scacquire(signals_[finished_]);
      if (value > 0) return false;
      if (value == 0) continue;
      failed_ = true;
      hsa.hsa_signal_store_screlease(signals_[finished_], 0);  // Or the next copy would wait for good.
    }
    finished_ = submitted_ = 0;
    if (std::exchange(failed_, false)) {
      waiting_.clear();
      fail(Errc::gpu, "hsa_amd_memory_async_copy failed while it ran");
    }
    submit();
    return submitted_ == 0;
  }

 private:
  struct Copy {
    Rows rows;
    bool to_device;
    bool from_device;
  };

  /// As many as there are signals for. A refusal is thrown by the `idle` that finds the earlier ones done.
  void submit() {
    for (; !waiting_.empty() && submitted_ < signals_.size() && !refusal_; ++submitted_) {
      Copy& next = waiting_.front();
      hsa.hsa_signal_store_screlease(signals_[submitted_], 1);
      const std::uint64_t done = next.rows.height > 1 && submit_rectangle(next) ? next.rows.height : 1;
      if (done == 1) refusal_ = capture_error([&] { submit_row(next); });
      if (refusal_) break;
      next.rows = next.rows.slice(done, next.rows.height - done);
      if (next.rows.height == 0) waiting_.pop_front();
    }
    if (!refusal_ || submitted_ != 0) return;
    waiting_.clear();
    throw Error(*std::exchange(refusal_, nullptr));
  }

  void submit_row(const Copy& copy) {
    check(hsa.hsa_amd_memory_async_copy(pointer_to(copy.rows.to), copy.to_device ? gpu_ : cpu_,
                                        pointer_to(copy.rows.from), copy.from_device ? gpu_ : cpu_,
                                        copy.rows.width, dependencies(), dependency(), signals_[submitted_]),
          "hsa_amd_memory_async_copy");
  }

  /// False if the rows are not aligned as that takes, or the GPU has no engine for it.
  bool submit_rectangle(const Copy& copy) {
    const Rows& rows = copy.rows;
    if (!has_rectangles_ || (rows.to | rows.from | rows.to_pitch | rows.from_pitch) % 4 != 0 ||
        std::max({rows.to_pitch, rows.from_pitch, rows.height}) > UINT32_MAX)
      return false;
    const hsa_pitched_ptr_t to{pointer_to(rows.to), rows.to_pitch, 0};
    const hsa_pitched_ptr_t from{pointer_to(rows.from), rows.from_pitch, 0};
    const hsa_dim3_t origin{};
    const hsa_dim3_t range{static_cast<std::uint32_t>(rows.width), static_cast<std::uint32_t>(rows.height),
                           1};
    const auto direction = !copy.from_device ? hsaHostToDevice
                           : copy.to_device  ? hsaDeviceToDevice
                                             : hsaDeviceToHost;
    const hsa_status_t status =
        hsa.hsa_amd_memory_async_copy_rect(&to, &origin, &from, &origin, &range, gpu_, direction,
                                           dependencies(), dependency(), signals_[submitted_]);
    has_rectangles_ = status == HSA_STATUS_SUCCESS || status == HSA_STATUS_ERROR_INVALID_ARGUMENT;
    return status == HSA_STATUS_SUCCESS;
  }

  [[nodiscard]] std::uint32_t dependencies() const noexcept { return submitted_ != 0 ? 1 : 0; }
  [[nodiscard]] const hsa_signal_t* dependency() const noexcept {
    return submitted_ != 0 ? &signals_[submitted_ - 1] : nullptr;
  }

  const hsa_agent_t gpu_;
  const hsa_agent_t cpu_;
  std::array<hsa_signal_t, 64> signals_{};  ///< They end with the process.
  std::size_t submitted_ = 0;
  std::size_t finished_ = 0;
  std::deque<Copy> waiting_;
  std::unique_ptr<Error> refusal_;
  bool failed_ = false;
  bool has_rectangles_ = true;
};

/// The runtime's agents, in its order.
struct Agents {
  std::vector<hsa_agent_t> cpus;
  std::vector<hsa_agent_t> gpus;
};

class Agent final : public Gpu {
 public:
  Agent(const Agents& all, int ordinal) noexcept : all_(all), handle_(all.gpus[ordinal]), ordinal_(ordinal) {}

  [[nodiscard]] std::uint64_t handle() const noexcept { return handle_.handle; }

  [[nodiscard]] fabric::Device device() noexcept override {
    return {fabric::Vendor::rocm, /*needs_flush=*/true, ordinal_, static_cast<Gpu*>(this)};
  }

  [[nodiscard]] std::optional<fabric::PciAddress> pci_address() const noexcept override {
    const auto domain = attribute_of<std::uint32_t>(handle_, HSA_AMD_AGENT_INFO_DOMAIN);
    const auto id = attribute_of<std::uint32_t>(handle_, HSA_AMD_AGENT_INFO_BDFID);
    if (!domain || !id) return std::nullopt;
    return fabric::PciAddress{*domain, *id >> 8 & 0xff, *id >> 3 & 0x1f, *id & 7};
  }

  std::optional<DmabufExport> export_dmabuf(Address begin, std::uint64_t bytes) override {
    fabric::Dmabuf dmabuf{};
    if (portable_export_dmabuf == nullptr || portable_close_dmabuf == nullptr ||
        portable_export_dmabuf(pointer_to(begin), bytes, &dmabuf.file, &dmabuf.offset) != HSA_STATUS_SUCCESS)
      return std::nullopt;
    return DmabufExport{dmabuf, {this, [file = dmabuf.file](void*) { portable_close_dmabuf(file); }}};
  }

  std::unique_ptr<CopyQueue> open_queue() override {
    return std::make_unique<CopyChain>(handle_, all_.cpus.front());
  }

  /// Managed memory is pinned, as HIP's is on a system that cannot move pages.
  GpuMemory allocate(MemoryKind kind, std::uint64_t bytes) override {
    const bool on_device = kind == MemoryKind::device;
    const hsa_amd_memory_pool_t pool =
        on_device ? pool_of(handle_, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED)
                  : pool_of(all_.cpus.front(), HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
    void* data = nullptr;
    check(hsa.hsa_amd_memory_pool_allocate(pool, bytes, 0, &data), "hsa_amd_memory_pool_allocate");
    GpuMemory memory(static_cast<std::byte*>(data), hsa.hsa_amd_memory_pool_free);
    if (!on_device) {
      check(hsa.hsa_amd_agents_allow_access(all_.gpus.size(), all_.gpus.data(), nullptr, data),
            "hsa_amd_agents_allow_access");
    }
    return memory;
  }

  std::optional<IpcHandle> handle_of(const Allocation& allocation) override {
    IpcHandle result{{}, static_cast<std::uint64_t>(allocation.end - allocation.begin)};
    hsa_amd_ipc_memory_t handle{};
    if (hsa.hsa_amd_ipc_memory_create(pointer_to(allocation.begin), result.bytes, &handle) !=
        HSA_STATUS_SUCCESS)
      return std::nullopt;
    store(result.opaque.data(), handle);
    return result;
  }

  /// For all GPUs.
  GpuMemory map(const IpcHandle& handle, const LocalPeer& /*owner*/) override {
    const auto opaque = load<hsa_amd_ipc_memory_t>(handle.opaque.data());
    void* data = nullptr;
    check(hsa.hsa_amd_ipc_memory_attach(&opaque, handle.bytes, 0, nullptr, &data),
          "hsa_amd_ipc_memory_attach");
    return {static_cast<std::byte*>(data), hsa.hsa_amd_ipc_memory_detach};
  }

 private:
  static hsa_amd_memory_pool_t pool_of(hsa_agent_t agent, std::uint32_t grain) {
    std::vector<hsa_amd_memory_pool_t> pools;
    check(hsa.hsa_amd_agent_iterate_memory_pools(agent, collect, &pools),
          "hsa_amd_agent_iterate_memory_pools");
    for (const hsa_amd_memory_pool_t pool : pools) {
      hsa_amd_segment_t segment{};
      std::uint32_t flags = 0;
      bool allocates = false;
      hsa.hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment);
      hsa.hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED, &allocates);
      if (segment != HSA_AMD_SEGMENT_GLOBAL || !allocates) continue;
      hsa.hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
      // Kernel arguments are not cached.
      if ((flags & (grain | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT)) == grain) return pool;
    }
    fail(Errc::gpu, "the HSA runtime has no pool for that kind of memory");
  }

  const Agents& all_;
  hsa_agent_t handle_;
  int ordinal_;
};

class Driver final : public GpuDriver {
 public:
  explicit Driver(const SharedLibrary& library) noexcept {
    hsa.bind(library);
    library.bind("hsa_amd_portable_export_dmabuf", portable_export_dmabuf);
    library.bind("hsa_amd_portable_close_dmabuf", portable_close_dmabuf);
  }

  std::optional<Allocation> find(Address address) override {
    const auto info = device_memory_at(address);
    if (!info || !started()) return std::nullopt;
    if (hsa.missing != nullptr)
      fail(Errc::gpu, "the HSA runtime has no ", hsa.missing, "; Transom needs that of ROCm 5 or later");
    const Address begin = address_of(info->agentBaseAddress);
    return Allocation{&owner_of(*info), begin, begin + static_cast<Address>(info->sizeInBytes), false};
  }

  /// The program's pinned memory counts as ordinary: it need not be open to every GPU, or at its own address.
  std::optional<Extent> extent_at(Address address) noexcept override {
    const auto info = device_memory_at(address);
    if (!info || !started()) return std::nullopt;
    const Address begin = address_of(info->agentBaseAddress);
    return Extent{begin, begin + static_cast<Address>(info->sizeInBytes), false, fabric::Vendor::rocm,
                  info->type == HSA_EXT_POINTER_TYPE_IPC ? nullptr : &owner_of(*info)};
  }

  std::vector<Gpu*> gpus() override {
    std::vector<Gpu*> all;
    if (hsa.missing != nullptr || !started()) return all;
    for (Agent& gpu : gpus_) all.push_back(&gpu);
    return all;
  }

 private:
  /// False until the program has called hsa_init, and without a GPU.
  bool started() noexcept {
    if (started_.load(std::memory_order_acquire)) return true;
    const std::lock_guard lock(mutex_);
    if (started_.load(std::memory_order_relaxed)) return true;
    std::vector<hsa_agent_t> all;
    hsa.hsa_iterate_agents(collect, &all);
    Agents found;
    for (const hsa_agent_t agent : all) {
      if (is(HSA_DEVICE_TYPE_CPU, agent)) found.cpus.push_back(agent);
      if (is(HSA_DEVICE_TYPE_GPU, agent)) found.gpus.push_back(agent);
    }
    if (found.cpus.empty() || found.gpus.empty()) return false;
    agents_ = std::move(found);
    while (gpus_.size() < agents_.gpus.size()) gpus_.emplace_back(agents_, static_cast<int>(gpus_.size()));
    started_.store(true, std::memory_order_release);
    return true;
  }

  Agent& owner_of(const hsa_amd_pointer_info_t& info) noexcept {
    const auto owner = std::ranges::find(gpus_, info.agentOwner.handle, &Agent::handle);
    return owner != gpus_.end() ? *owner : gpus_.front();
  }

  std::mutex mutex_;
  std::atomic<bool> started_{false};
  // Constant once started.
  Agents agents_;
  std::deque<Agent> gpus_;
};

}  // namespace
}  // namespace amd

GpuDriver& open_rocm(const SharedLibrary& library) {
  static auto& driver = *new amd::Driver(library);
  return driver;
}

}  // namespace transom::mr
