// A build without CUDA refuses device memory, and takes the host's.
#include <cuda.h>

#include <cstdio>
#include <string_view>

#include "base/error.h"
#include "mr/gpu/driver.h"

int main() {
  using namespace transom;
  CUcontext context = nullptr;
  CUdeviceptr device = 0;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxPushCurrent(context);
  cuMemAlloc(&device, 8);

  mr::GpuDriver* driver = mr::find_cuda();
  if (mr::supports(fabric::Vendor::cuda) || driver == nullptr || driver->find(address_of(&device))) return 1;
  const auto refusal = capture_error([&] { driver->find(static_cast<Address>(device)); });
  if (!refusal || refusal->code() != Errc::gpu) return 1;
  std::puts(refusal->what());
  return std::string_view(refusal->what()).ends_with("--with-cuda") ? 0 : 1;
}
