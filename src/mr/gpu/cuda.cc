// NVIDIA's GPUs, through the driver API.

#include <cuda.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <map>
#include <mutex>

#include "base/error.h"
#include "mr/gpu/calls.h"
#include "mr/gpu/vendors.h"
#include "mr/shm/mapping.h"
#include "os/pages.h"

namespace transom::mr {
namespace nvidia {
namespace {

// clang-format off
#define TRANSOM_CUDA_CALLS(CALL) \
  CALL(cuCtxGetCurrent) CALL(cuCtxGetDevice) CALL(cuCtxGetId) CALL(cuCtxGetStreamPriorityRange) \
  CALL(cuCtxPopCurrent) CALL(cuCtxPushCurrent) CALL(cuDeviceGet) CALL(cuDeviceGetAttribute) \
  CALL(cuDevicePrimaryCtxGetState) CALL(cuFlushGPUDirectRDMAWrites) CALL(cuMemGetHandleForAddressRange) \
  CALL(cuDevicePrimaryCtxRelease) CALL(cuDevicePrimaryCtxRetain) CALL(cuGetErrorName) \
  CALL(cuIpcCloseMemHandle) CALL(cuIpcGetMemHandle) CALL(cuIpcOpenMemHandle) CALL(cuMemAlloc) \
  CALL(cuMemAllocManaged) CALL(cuMemFree) CALL(cuMemFreeHost) CALL(cuMemHostAlloc) CALL(cuMemcpy2DAsync) \
  CALL(cuMemcpyAsync) CALL(cuPointerGetAttributes) CALL(cuPointerSetAttribute) \
  CALL(cuStreamCreateWithPriority) CALL(cuStreamQuery) CALL(cuThreadExchangeStreamCaptureMode)
// clang-format on

TRANSOM_DEFINE_CALLS(TRANSOM_CUDA_CALLS) cuda;

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  cuda.cuGetErrorName(result, &name);
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Errc::no_memory : Errc::gpu, call,
       " failed: ", name != nullptr ? name : concat("error ", static_cast<int>(result)));
}

/// Makes a context the thread's own for a scope, and leaves the program's as it was. Our calls are no
/// part of a graph that the program may be capturing, and would otherwise spoil it.
class Within {
 public:
  explicit Within(CUcontext context) {
    check(cuda.cuCtxPushCurrent(context), "cuCtxPushCurrent");
    cuda.cuThreadExchangeStreamCaptureMode(&capture_);
  }
  Within(const Within&) = delete;
  Within& operator=(const Within&) = delete;
  ~Within() {
    CUcontext left = nullptr;
    cuda.cuThreadExchangeStreamCaptureMode(&capture_);
    cuda.cuCtxPopCurrent(&left);
  }

 private:
  CUstreamCaptureMode capture_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

struct Attributes {
  /// All attributes are zero for ordinary memory, and for any address before cuInit or after the driver's
  /// end.
  explicit Attributes(Address address) noexcept {
    std::array names{CU_POINTER_ATTRIBUTE_CONTEXT,        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                     CU_POINTER_ATTRIBUTE_IS_MANAGED,     CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                     CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, names.size()> values{&context, &type, &managed, &synchronous, &ordinal, &begin, &bytes};
    if (cuda.cuPointerGetAttributes != nullptr)
      cuda.cuPointerGetAttributes(names.size(), names.data(), values.data(), address);
  }

  [[nodiscard]] bool in_system_memory() const noexcept {
    return type != CU_MEMORYTYPE_DEVICE && managed == 0;
  }

  CUcontext context = nullptr;
  unsigned type = 0;
  unsigned managed = 0;
  unsigned synchronous = 0;
  int ordinal = 0;
  Address begin = 0;
  Address bytes = 0;
};

/// A stream ends with its context, which the program may destroy before MPI_Finalize.
class Stream final : public CopyQueue {
 public:
  explicit Stream(CUcontext context) : context_(context) {
    const Within within(context_);
    int lowest = 0;
    int highest = 0;
    check(cuda.cuCtxGetStreamPriorityRange(&lowest, &highest), "cuCtxGetStreamPriorityRange");
    check(cuda.cuStreamCreateWithPriority(&stream_, CU_STREAM_NON_BLOCKING, highest),
          "cuStreamCreateWithPriority");
  }

  void copy(const Rows& rows) override {
    const Within within(context_);
    if (rows.height > 1 && copy_at_once(rows)) return;
    for (std::uint64_t index = 0; index < rows.height; ++index) {
      const Rows row = rows.slice(index);
      check(cuda.cuMemcpyAsync(row.to, row.from, row.width, stream_), "cuMemcpyAsync");
    }
  }

  void flush_nic_writes() override {
    const Within within(context_);
    check(cuda.cuFlushGPUDirectRDMAWrites(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                          CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER),
          "cuFlushGPUDirectRDMAWrites");
  }

  bool idle() override {
    const Within within(context_);
    const CUresult result = cuda.cuStreamQuery(stream_);
    if (result != CUDA_ERROR_NOT_READY) check(result, "cuStreamQuery");
    return result == CUDA_SUCCESS;
  }

 private:
  /// False if the driver does not take the pitches.
  bool copy_at_once(const Rows& rows) {
    if (std::max(rows.to_pitch, rows.from_pitch) > INT_MAX) return false;
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.srcDevice = rows.from;
    copy.srcPitch = rows.from_pitch;
    copy.dstDevice = rows.to;
    copy.dstPitch = rows.to_pitch;
    copy.WidthInBytes = rows.width;
    copy.Height = rows.height;
    const CUresult result = cuda.cuMemcpy2DAsync(&copy, stream_);
    if (result != CUDA_ERROR_INVALID_VALUE) check(result, "cuMemcpy2DAsync");
    return result == CUDA_SUCCESS;
  }

  CUcontext context_;
  CUstream stream_ = nullptr;
};

class Context final : public Gpu {
 public:
  Context(CUcontext context, unsigned long long id) : context_(context), id_(id) {
    const Within within(context_);
    check(cuda.cuCtxGetDevice(&device_), "cuCtxGetDevice");
    pci_address_ = {attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID), attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                    attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID), 0};
    needs_flush_ = attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) <
                   CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
    can_flush_ = (attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS) &
                  CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST) != 0;
  }

  [[nodiscard]] fabric::Device device() noexcept override {
    return {fabric::Vendor::cuda, needs_flush_, device_, static_cast<Gpu*>(this)};
  }

  [[nodiscard]] std::optional<fabric::PciAddress> pci_address() const noexcept override {
    return pci_address_;
  }

  [[nodiscard]] bool takes_rdma() const noexcept override { return can_flush_ || !needs_flush_; }

  void within(const std::function<void()>& work) override {
    const Within within(context_);
    work();
  }

  /// The driver exports only whole pages.
  std::optional<DmabufExport> export_dmabuf(Address begin, std::uint64_t bytes) override {
    const Within within(context_);
    const std::uint64_t offset = begin % page_bytes();
    const Address base = begin - static_cast<Address>(offset);
    int file = -1;
    if (cuda.cuMemGetHandleForAddressRange(&file, base, round_up(offset + bytes, page_bytes()),
                                           CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0) != CUDA_SUCCESS)
      return std::nullopt;
    return DmabufExport{{file, offset}, std::make_shared<File>(file)};
  }

  std::unique_ptr<CopyQueue> open_queue() override { return std::make_unique<Stream>(context_); }

  GpuMemory allocate(MemoryKind kind, std::uint64_t bytes) override {
    const Within within(context_);
    if (kind == MemoryKind::pinned) {
      void* memory = nullptr;
      check(cuda.cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_PORTABLE), "cuMemHostAlloc");
      return own(address_of(memory),
                 [](CUdeviceptr at) { return cuda.cuMemFreeHost(pointer_to(signed_address(at))); });
    }
    CUdeviceptr memory = 0;
    if (kind == MemoryKind::managed) {
      check(cuda.cuMemAllocManaged(&memory, bytes, CU_MEM_ATTACH_GLOBAL), "cuMemAllocManaged");
    } else {
      check(cuda.cuMemAlloc(&memory, bytes), "cuMemAlloc");
    }
    return own(signed_address(memory), cuda.cuMemFree);
  }

  /// Memory from a pool or from the virtual-memory calls has no IPC handle.
  std::optional<IpcHandle> handle_of(const Allocation& allocation) override {
    if (allocation.managed) return std::nullopt;
    const Within within(context_);
    CUipcMemHandle handle{};
    if (cuda.cuIpcGetMemHandle(&handle, allocation.begin) != CUDA_SUCCESS) return std::nullopt;
    return IpcHandle{std::bit_cast<decltype(IpcHandle::opaque)>(handle),
                     static_cast<std::uint64_t>(allocation.end - allocation.begin)};
  }

  GpuMemory map(const IpcHandle& handle, const LocalPeer& /*owner*/) override {
    const Within within(context_);
    CUdeviceptr memory = 0;
    check(cuda.cuIpcOpenMemHandle(&memory, std::bit_cast<CUipcMemHandle>(handle.opaque),
                                  CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
          "cuIpcOpenMemHandle");
    return own(signed_address(memory), cuda.cuIpcCloseMemHandle);
  }

 private:
  static Address signed_address(CUdeviceptr address) noexcept { return static_cast<Address>(address); }

  [[nodiscard]] unsigned attribute(CUdevice_attribute name) const {
    int value = 0;
    check(cuda.cuDeviceGetAttribute(&value, name, device_), "cuDeviceGetAttribute");
    return static_cast<unsigned>(value);
  }

  GpuMemory own(Address memory, CUresult (*release)(CUdeviceptr)) {
    return {pointer_to(memory), [this, release](std::byte* data) {
              // After a reset of the device, the address may be that of another allocation.
              unsigned long long id = 0;
              if (cuda.cuCtxGetId(context_, &id) != CUDA_SUCCESS || id != id_) return;
              std::ignore = capture_error([&] {
                const Within within(context_);
                release(address_of(data));
              });
            }};
  }

  CUcontext context_;
  unsigned long long id_;
  CUdevice device_ = 0;
  fabric::PciAddress pci_address_{};
  bool needs_flush_ = true;
  bool can_flush_ = false;
};

class Driver final : public GpuDriver {
 public:
  explicit Driver(const SharedLibrary& library) noexcept { cuda.bind(library); }

  /// Makes the program's later copies to the allocation finish before their calls return.
  std::optional<Allocation> find(Address address) override {
    const Attributes of(address);
    if (of.in_system_memory()) return std::nullopt;
    require_all_calls();
    CUcontext context = of.context != nullptr ? of.context : context_on(of.ordinal);
    if (of.synchronous == 0) {
      // Memory from a pool or from the virtual-memory calls refuses this flag, and its owner must
      // synchronise.
      const Within within(context);
      const unsigned on = 1;
      cuda.cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address);
    }
    return Allocation{&gpu_of(context), of.begin, of.begin + of.bytes, of.managed != 0};
  }

  std::optional<Extent> extent_at(Address address) noexcept override {
    const Attributes of(address);
    if (of.type == 0 || of.bytes == 0) return std::nullopt;
    return Extent{of.begin, of.begin + of.bytes, of.in_system_memory(), fabric::Vendor::cuda};
  }

  std::vector<Gpu*> gpus() override {
    CUcontext context = nullptr;
    if (cuda.cuCtxGetCurrent == nullptr || cuda.cuCtxGetCurrent(&context) != CUDA_SUCCESS ||
        context == nullptr)
      return {};
    require_all_calls();
    return {&gpu_of(context)};
  }

 private:
  static void require_all_calls() {
    if (cuda.missing != nullptr)
      fail(Errc::gpu, "the driver has no ", cuda.missing, "; Transom needs one for CUDA 12.0 or later");
  }

  /// For memory that belongs to no context, as that of cudaMallocAsync. Retaining a primary context
  /// would create it, unless it is active.
  static CUcontext context_on(int ordinal) {
    CUdevice device = 0;
    unsigned flags = 0;
    int active = 0;
    CUcontext context = nullptr;
    check(cuda.cuDeviceGet(&device, ordinal), "cuDeviceGet");
    check(cuda.cuDevicePrimaryCtxGetState(device, &flags, &active), "cuDevicePrimaryCtxGetState");
    if (active != 0) {
      check(cuda.cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
      cuda.cuDevicePrimaryCtxRelease(device);
    } else {
      check(cuda.cuCtxGetCurrent(&context), "cuCtxGetCurrent");
    }
    if (context == nullptr)
      fail(Errc::gpu, "the memory is on GPU ", ordinal, ", where the program has no context");
    return context;
  }

  /// Finds the context by its id, since the handle of a primary context outlasts a reset.
  Gpu& gpu_of(CUcontext context) {
    unsigned long long id = 0;
    check(cuda.cuCtxGetId(context, &id), "cuCtxGetId");
    const std::lock_guard lock(mutex_);
    return contexts_.try_emplace(id, context, id).first->second;
  }

  std::mutex mutex_;
  std::map<unsigned long long, Context> contexts_;
};

}  // namespace
}  // namespace nvidia

GpuDriver& open_cuda(const SharedLibrary& library) {
  static auto& driver = *new nvidia::Driver(library);
  return driver;
}

}  // namespace transom::mr
