// Takes the place of cuda.cc in a build without the CUDA Toolkit.

#include "base/error.h"
#include "mr/gpu/driver.h"
#include "os/shared_library.h"

namespace transom::mr {
namespace {

/// Turns what would be a crash into an error. The few numbers that this takes are fixed by the driver's ABI.
class UnsupportedDriver final : public GpuDriver {
 public:
  explicit UnsupportedDriver(const SharedLibrary& library) {
    library.bind("cuPointerGetAttributes", attributes_);
  }

  std::optional<Allocation> find(Address address) override {
    constexpr int kMemoryType = 2;
    constexpr int kIsManaged = 8;
    constexpr unsigned kDeviceMemory = 2;
    unsigned type = 0;
    unsigned managed = 0;
    std::array names{kMemoryType, kIsManaged};
    std::array<void*, 2> values{&type, &managed};
    if (attributes_ != nullptr) attributes_(names.size(), names.data(), values.data(), address);
    if (type == kDeviceMemory || managed != 0) refuse();
    return std::nullopt;
  }

  // No call reaches these with device memory, since `find` refuses it.
  std::optional<Extent> extent_at(Address /*address*/) noexcept override { return std::nullopt; }
  void within(const fabric::Device& /*device*/, const std::function<void()>& /*work*/) override { refuse(); }

  Gpu* current() override { return nullptr; }

 private:
  [[noreturn]] static void refuse() {
    fail(Errc::gpu, "this is CUDA memory, but Transom was built without CUDA; configure it --with-cuda");
  }

  int (*attributes_)(unsigned count, int* names, void** values, std::uint64_t address) = nullptr;
};

}  // namespace

GpuDriver* find_cuda() {
  const SharedLibrary library(kCudaLibrary, RTLD_LAZY | RTLD_NOLOAD);
  if (!library.loaded()) return nullptr;
  static UnsupportedDriver driver(library);
  return &driver;
}

bool cuda_supported() noexcept { return false; }

}  // namespace transom::mr
