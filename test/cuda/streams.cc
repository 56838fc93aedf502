#include <chrono>
#include <cstring>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "osc/handlers/proxy_access.h"
#include "stand_in.h"

/// The kernels of rma/gpu.c, which are told by their names.
struct CUfunc_st {
  std::string_view name;
};

namespace stand_in {
namespace {

std::atomic<bool> copies_fail{false};
std::atomic<int> delay_ms{0};
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

struct Side {
  CUdeviceptr address;
  std::size_t pitch;
};

/// The GPU's memory may be a window's, and the copy another rank's. ThreadSanitizer sees the host's side.
template <class Access>
void touch(Side side, const Access& access) {
  const Allocation* found = allocation_at(side.address);
  if (found != nullptr && found->kind != Allocation::Kind::pinned) return transom::osc::by_proxy(access);
  access();
}

CUresult queue_copy(CUctx_st& context, CUstream stream, Side to, Side from, std::size_t width,
                    std::size_t height) {
  if (stream == nullptr) breach("a copy on the default stream would wait for the program's kernels");
  if (stream->context != &context) return CUDA_ERROR_INVALID_HANDLE;
  const auto locate = [=](Side side) { return resolve(side.address, (height - 1) * side.pitch + width); };
  if (width == 0 || to.pitch < width || from.pitch < width || locate(to) == nullptr ||
      locate(from) == nullptr)
    return CUDA_ERROR_INVALID_VALUE;

  stream->asked = false;
  if (const std::chrono::milliseconds delay(delay_ms.exchange(0)); delay.count() != 0) {
    using std::chrono::steady_clock;
    stream->jobs.emplace_back([end = steady_clock::now() + delay] { return steady_clock::now() >= end; });
  }
  stream->jobs.emplace_back([=, into = locate(to), out_of = locate(from)] {
    if (locate(to) != into || locate(from) != out_of) breach("memory was freed under a copy");
    std::vector<char> bus(width);
    for (std::size_t row = 0; row < height; ++row) {
      touch(from, [&] { std::memcpy(bus.data(), out_of + row * from.pitch, width); });
      touch(to, [&] { std::memcpy(into + row * to.pitch, bus.data(), width); });
    }
    return true;
  });
  return CUDA_SUCCESS;
}

}  // namespace

bool run_jobs(CUstream_st& stream) {
  while (!stream.jobs.empty() && stream.jobs.front()()) stream.jobs.pop_front();
  return stream.jobs.empty();
}

void await_kernels(Lock& lock, CUctx_st& context) {
  while (!run_jobs(context.default_stream)) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    lock.lock();
  }
}

}  // namespace stand_in

using namespace stand_in;

void stand_in_fail_copies(int on) { copies_fail = on != 0; }

void stand_in_delay_copy(int milliseconds) { delay_ms = milliseconds; }

CUresult cuCtxGetStreamPriorityRange(int* lowest, int* highest) {
  return in_context([&](Lock&, CUctx_st&) { return *lowest = 0, *highest = -5, CUDA_SUCCESS; });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return in_context([&](Lock& lock, CUctx_st& context) {
    if (flags != CU_STREAM_NON_BLOCKING) breach("a blocking stream would wait for the program's kernels");
    await_kernels(lock, context);
    *stream = &context.streams.emplace_back(CUstream_st{&context});
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamQuery(CUstream stream) {
  return in_context([&](Lock&, CUctx_st& context) {
    if (stream == nullptr || stream->context != &context) return CUDA_ERROR_INVALID_HANDLE;
    if (capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) breach("a query would spoil a graph's capture");
    if (!std::exchange(stream->asked, true)) return CUDA_ERROR_NOT_READY;
    if (copies_fail) return stream->jobs.clear(), CUDA_ERROR_ECC_UNCORRECTABLE;
    return run_jobs(*stream) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  return in_context([](Lock& lock, CUctx_st& context) { return await_kernels(lock, context), CUDA_SUCCESS; });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context([&](Lock&, CUctx_st& context) {
    return queue_copy(context, stream, {to, bytes}, {from, bytes}, bytes, 1);
  });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  if (copy->srcMemoryType != CU_MEMORYTYPE_UNIFIED || copy->dstMemoryType != CU_MEMORYTYPE_UNIFIED)
    breach("the stand-in has only unified 2-D copies");
  return in_context([&](Lock&, CUctx_st& context) {
    return queue_copy(context, stream, {copy->dstDevice, copy->dstPitch}, {copy->srcDevice, copy->srcPitch},
                      copy->WidthInBytes, copy->Height);
  });
}

/// It does not wait for the streams, which are all non-blocking.
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return in_context([&](Lock& lock, CUctx_st& context) {
    await_kernels(lock, context);
    if (resolve(to, bytes) == nullptr || resolve(from, bytes) == nullptr) return CUDA_ERROR_INVALID_VALUE;
    context.default_stream.jobs.emplace_back(
        [into = resolve(to, bytes), data = std::string(resolve(from, bytes), bytes)] {
          return data.copy(into, data.size()), true;
        });
    const Allocation* allocation = allocation_at(to);
    if (allocation == nullptr || allocation->kind == Allocation::Kind::pinned || allocation->synchronous ||
        allocation_at(from) != nullptr)
      run_jobs(context.default_stream);
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* /*image*/) {
  return in_context([&](Lock&, CUctx_st&) { return *module = nullptr, CUDA_SUCCESS; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  static CUfunc_st await_word{"await_word"};
  static CUfunc_st copy_word{"copy_word"};
  *function = name == await_word.name ? &await_word : &copy_word;
  return name == (*function)->name ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, CUstream stream, void** arguments, void** /*extra*/) {
  return in_context([&](Lock&, CUctx_st& context) {
    const auto word = [&](int i) {
      return reinterpret_cast<long*>(resolve(*static_cast<CUdeviceptr*>(arguments[i]), sizeof(long)));
    };
    if (stream != nullptr) return CUDA_ERROR_INVALID_HANDLE;
    if (function->name == "await_word") {
      context.default_stream.jobs.emplace_back(
          [flag = word(0)] { return std::atomic_ref(*flag).load() != 0; });
    } else {
      context.default_stream.jobs.emplace_back([to = word(0), from = word(1)] { return *to = *from, true; });
    }
    run_jobs(context.default_stream);
    return CUDA_SUCCESS;
  });
}
