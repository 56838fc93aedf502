#include <array>
#include <cstdio>
#include <cstdlib>

#include "stand_in.h"

namespace stand_in {
namespace {

thread_local std::vector<CUcontext> stack;

std::array<CUctx_st, 2>& primaries() {
  static auto& all = *new std::array<CUctx_st, 2>{CUctx_st{0}, CUctx_st{1}};
  return all;
}

std::atomic<bool> started{false};

template <class Body>
CUresult on_device(CUdevice device, const Body& body) {
  const Lock lock(mutex());
  if (!started) return CUDA_ERROR_NOT_INITIALIZED;
  if (static_cast<std::size_t>(device) >= primaries().size()) return CUDA_ERROR_INVALID_DEVICE;
  body(primaries()[device]);
  return CUDA_SUCCESS;
}

}  // namespace

std::mutex& mutex() {
  static auto& only = *new std::mutex;
  return only;
}

void breach(const char* what) {
  std::fprintf(stderr, "stand-in driver: breach of contract: %s\n", what);
  std::abort();
}

CUcontext current() { return stack.empty() ? nullptr : stack.back(); }

}  // namespace stand_in

using namespace stand_in;

CUresult cuInit(unsigned /*flags*/) {
  started = true;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_ECC_UNCORRECTABLE ? "CUDA_ERROR_ECC_UNCORRECTABLE" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  return on_device(0, [&](CUctx_st&) { *count = primaries().size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return on_device(ordinal, [&](CUctx_st&) { *device = ordinal; });
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  return on_device(dev, [&](CUctx_st&) { *pi = attrib == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? 0x10 + dev : 0; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return on_device(device, [&](CUctx_st& primary) { ++(*context = &primary)->users; });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return on_device(device, [](CUctx_st& primary) {
    if (--primary.users <= 0) breach("the program's context is released");
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  *flags = 0;
  return on_device(device, [&](CUctx_st& primary) { *active = primary.users != 0; });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_VALUE;
  stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  *context = stack.back();
  stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current();
  return started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return in_context([&](Lock&, CUctx_st& context) { return *device = context.device, CUDA_SUCCESS; });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *id = 100 + context->device;
  return CUDA_SUCCESS;
}
