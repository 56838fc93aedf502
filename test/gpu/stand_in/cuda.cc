// A stand-in for NVIDIA's driver, libcuda.so.1. Beyond the rules of core.h, its calls need a current context,
// and without CU_POINTER_ATTRIBUTE_SYNC_MEMOPS a cuMemcpy to the device finishes late too.

#include <cuda.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "core.h"

struct CUstream_st {
  CUcontext context;
  stand_in::Queue queue{};
};

struct CUctx_st {
  stand_in::Gpu& gpu;
  int users = 0;
  std::deque<CUstream_st> streams{};
};

namespace stand_in::nvidia {
namespace {

using Kind = Allocation::Kind;
constexpr Vendor kVendor = Vendor::cuda;

std::atomic<bool> started{false};
thread_local std::vector<CUcontext> stack;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUctx_st& primary(int ordinal) {
  static auto& all = *new std::array<CUctx_st, kGpus>{{{gpu_of(kVendor, 0)}, {gpu_of(kVendor, 1)}}};
  return all.at(ordinal);
}

template <class Body>
CUresult on_device(CUdevice device, const Body& body) {
  const Lock lock = lock_all();
  if (!started) return CUDA_ERROR_NOT_INITIALIZED;
  if (device < 0 || device >= kGpus) return CUDA_ERROR_INVALID_DEVICE;
  body(primary(device));
  return CUDA_SUCCESS;
}

/// Runs `body(lock, context)` if the thread has a context.
template <class Body>
CUresult in_context(const Body& body) {
  Lock lock = lock_all();
  return !stack.empty() ? body(lock, *stack.back()) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult allocate(Kind kind, std::size_t bytes, CUdeviceptr* address) {
  return in_context([&](Lock& lock, CUctx_st& context) {
    const Allocation* made = allocate(lock, context.gpu, kind, bytes);
    return made != nullptr ? (*address = made->address, CUDA_SUCCESS) : CUDA_ERROR_OUT_OF_MEMORY;
  });
}

CUresult release(CUdeviceptr address, std::initializer_list<Kind> kinds) {
  return in_context(
      [&](Lock& lock, CUctx_st&) { return release(lock, kVendor, address, kinds), CUDA_SUCCESS; });
}

CUresult queue_copy(CUstream stream, Side to, Side from, std::size_t width, std::size_t height) {
  return in_context([&](Lock&, CUctx_st& context) {
    if (stream == nullptr) breach("a copy on the default stream would wait for the program's kernels");
    if (allocation_at(kVendor, to.address) == nullptr || allocation_at(kVendor, from.address) == nullptr)
      breach("a copy of pageable memory may wait in its call");
    if (stream->context != &context) return CUDA_ERROR_INVALID_HANDLE;
    Job copy = make_copy(kVendor, to, from, width, height);
    if (!copy) return CUDA_ERROR_INVALID_VALUE;
    stream->queue.add_barrier();
    stream->queue.add(std::move(copy));
    return CUDA_SUCCESS;
  });
}

template <class Value>
void give(void* to, Value value) {
  std::memcpy(to, &value, sizeof value);
}

}  // namespace
}  // namespace stand_in::nvidia

using namespace stand_in;
namespace cu = stand_in::nvidia;

CUresult cuInit(unsigned /*flags*/) { return cu::started = true, CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_ECC_UNCORRECTABLE ? "CUDA_ERROR_ECC_UNCORRECTABLE" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Devices and contexts.

CUresult cuDeviceGetCount(int* count) {
  return cu::on_device(0, [&](CUctx_st&) { *count = kGpus; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return cu::on_device(ordinal, [&](CUctx_st&) { *device = ordinal; });
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  return cu::on_device(dev, [&](CUctx_st& context) {
    *pi = 0;
    if (attrib == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID) *pi = 0x10 + dev;
    if (attrib == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS)
      *pi = CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST;
    if (attrib == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING && !context.gpu.needs_flush())
      *pi = CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return cu::on_device(device, [&](CUctx_st& primary) { ++(*context = &primary)->users; });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return cu::on_device(device, [](CUctx_st& primary) {
    if (--primary.users <= 0) breach("the program's context is released");
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  *flags = 0;
  return cu::on_device(device, [&](CUctx_st& primary) { *active = primary.users != 0; });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_VALUE;
  cu::stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (cu::stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  *context = cu::stack.back();
  cu::stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = cu::stack.empty() ? nullptr : cu::stack.back();
  return cu::started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return cu::in_context(
      [&](Lock&, CUctx_st& context) { return *device = context.gpu.ordinal, CUDA_SUCCESS; });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *id = 100 + context->gpu.ordinal;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  return cu::in_context(
      [](Lock& lock, CUctx_st& context) { return context.gpu.await_kernels(lock), CUDA_SUCCESS; });
}

CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget /*target*/,
                                    CUflushGPUDirectRDMAWritesScope /*scope*/) {
  return cu::in_context([](Lock&, CUctx_st& context) {
    if (!context.gpu.needs_flush()) breach("a GPU is flushed that needs no flush");
    return context.gpu.flush(), CUDA_SUCCESS;
  });
}

// Memory. An allocation's note is its CU_POINTER_ATTRIBUTE_SYNC_MEMOPS.

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return cu::allocate(cu::Kind::device, bytes, address);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned /*flags*/) {
  return cu::allocate(cu::Kind::managed, bytes, address);
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  CUdeviceptr allocated = 0;
  const CUresult result = cu::allocate(cu::Kind::pinned, bytes, &allocated);
  *address = reinterpret_cast<void*>(allocated);
  return result;
}

CUresult cuMemFree(CUdeviceptr address) {
  return cu::release(address, {cu::Kind::device, cu::Kind::managed});
}

CUresult cuMemFreeHost(void* address) {
  return cu::release(reinterpret_cast<CUdeviceptr>(address), {cu::Kind::pinned});
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* names, void** values,
                                CUdeviceptr address) {
  using cu::give;
  if (!cu::started) return CUDA_ERROR_NOT_INITIALIZED;
  const Lock lock = lock_all();
  const Allocation* found = allocation_at(cu::kVendor, address);
  const Allocation of = found != nullptr ? *found : Allocation{};
  const unsigned type = of.kind == cu::Kind::pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  const int ordinal = found != nullptr ? of.gpu->ordinal : 0;
  for (unsigned i = 0; i < count; ++i) {
    switch (names[i]) {
      case CU_POINTER_ATTRIBUTE_CONTEXT:
        *static_cast<CUcontext*>(values[i]) =
            found != nullptr && of.kind != cu::Kind::pooled ? &cu::primary(ordinal) : nullptr;
        break;
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: give(values[i], found != nullptr ? type : 0); break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: give<unsigned>(values[i], of.kind == cu::Kind::managed); break;
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: give(values[i], ordinal); break;
      case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: give<unsigned>(values[i], of.note); break;
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: give(values[i], of.address); break;
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE: give(values[i], of.bytes); break;
      default: return CUDA_ERROR_INVALID_VALUE;
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void* /*value*/, CUpointer_attribute name, CUdeviceptr address) {
  return cu::in_context([&](Lock&, CUctx_st&) {
    Allocation* found = allocation_at(cu::kVendor, address);
    if (name != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS || found == nullptr) return CUDA_ERROR_INVALID_VALUE;
    if (found->kind == cu::Kind::pooled) return CUDA_ERROR_NOT_SUPPORTED;
    found->note = 1;
    found->gpu->kernels.run();
    return CUDA_SUCCESS;
  });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return cu::in_context([&](Lock&, CUctx_st&) {
    const Allocation* found = exportable(cu::kVendor, address);
    return found != nullptr ? (cu::give(handle, handle_of(*found)), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle opaque, unsigned /*flags*/) {
  return cu::in_context([&](Lock& lock, CUctx_st& context) {
    Handle handle{};
    std::memcpy(&handle, &opaque, sizeof handle);
    const Allocation* imported = import(lock, context.gpu, handle, /*passed=*/false);
    return imported != nullptr ? (*address = imported->address, CUDA_SUCCESS) : CUDA_ERROR_INVALID_HANDLE;
  });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) { return cu::release(address, {cu::Kind::imported}); }

CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr address, size_t bytes,
                                       CUmemRangeHandleType /*type*/, unsigned long long /*flags*/) {
  return cu::in_context([&](Lock&, CUctx_st&) {
    if ((address | bytes) % ::getpagesize() != 0 || exportable(cu::kVendor, address) == nullptr)
      return CUDA_ERROR_INVALID_VALUE;
    return cu::give(handle, export_dmabuf(address)), CUDA_SUCCESS;
  });
}

// Copies.

CUresult cuCtxGetStreamPriorityRange(int* lowest, int* highest) {
  return cu::in_context([&](Lock&, CUctx_st&) { return *lowest = 0, *highest = -5, CUDA_SUCCESS; });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return cu::in_context([&](Lock& lock, CUctx_st& context) {
    if (flags != CU_STREAM_NON_BLOCKING) breach("a blocking stream would wait for the program's kernels");
    context.gpu.await_kernels(lock);
    *stream = &context.streams.emplace_back(CUstream_st{&context});
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamQuery(CUstream stream) {
  return cu::in_context([&](Lock&, CUctx_st& context) {
    if (stream == nullptr || stream->context != &context) return CUDA_ERROR_INVALID_HANDLE;
    if (cu::capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) breach("a query would spoil a graph's capture");
    constexpr std::array kResults{CUDA_ERROR_NOT_READY, CUDA_SUCCESS, CUDA_ERROR_ECC_UNCORRECTABLE};
    return kResults.at(static_cast<std::size_t>(stream->queue.query()));
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, cu::capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cu::queue_copy(stream, {to, bytes}, {from, bytes}, bytes, 1);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  if (copy->srcMemoryType != CU_MEMORYTYPE_UNIFIED || copy->dstMemoryType != CU_MEMORYTYPE_UNIFIED)
    breach("the stand-in has only unified 2-D copies");
  return cu::queue_copy(stream, {copy->dstDevice, copy->dstPitch}, {copy->srcDevice, copy->srcPitch},
                        copy->WidthInBytes, copy->Height);
}

/// It does not wait for the streams, which are all non-blocking.
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return cu::in_context([&](Lock& lock, CUctx_st& context) {
    context.gpu.await_kernels(lock);
    char* into = resolve(cu::kVendor, to, bytes);
    const char* out_of = resolve(cu::kVendor, from, bytes);
    if (into == nullptr || out_of == nullptr) return CUDA_ERROR_INVALID_VALUE;
    context.gpu.launch(
        [into, data = std::string(out_of, bytes)] { return data.copy(into, data.size()), true; });
    const Allocation* allocation = allocation_at(cu::kVendor, to);
    if (allocation == nullptr || allocation->kind == cu::Kind::pinned || allocation->note != 0 ||
        allocation_at(cu::kVendor, from) != nullptr)
      context.gpu.kernels.run();
    return CUDA_SUCCESS;
  });
}
