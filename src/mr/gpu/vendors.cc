#include "mr/gpu/vendors.h"

#include "base/text.h"

namespace transom::mr {
namespace {

using Open = decltype(GpuVendor::open);

#ifdef TRANSOM_WITH_CUDA
constexpr Open kOpenCuda = open_cuda;
#else
constexpr Open kOpenCuda = nullptr;
#endif
#ifdef TRANSOM_WITH_LEVEL_ZERO
constexpr Open kOpenLevelZero = open_level_zero;
#else
constexpr Open kOpenLevelZero = nullptr;
#endif
#ifdef TRANSOM_WITH_ROCM
constexpr Open kOpenRocm = open_rocm;
#else
constexpr Open kOpenRocm = nullptr;
#endif

constexpr std::array<GpuVendor, kGpuVendors> kVendorTable{{
    {fabric::Vendor::cuda, "cuda", "managed", "libcuda.so.1", "--with-cuda",
     "the thread has no context; call cudaSetDevice first", kOpenCuda},
    {fabric::Vendor::level_zero, "level_zero", "shared", "libze_loader.so.1", "--with-level-zero",
     "the program has started no GPU's driver; call zeInit, or make a SYCL queue, first", kOpenLevelZero},
    {fabric::Vendor::rocm, "rocm", "managed", "libhsa-runtime64.so.1", "--with-rocm",
     "the program has started no GPU's driver; call hipSetDevice first", kOpenRocm},
}};

}  // namespace

const std::array<GpuVendor, kGpuVendors>& gpu_vendors() noexcept { return kVendorTable; }

std::string GpuVendor::refusal() const {
  return concat("Transom was built without support for ", name, " memory; configure it ", option);
}

std::string GpuVendor::name_of(MemoryKind kind) const {
  return concat(name, ':',
                kind == MemoryKind::pinned   ? "host"
                : kind == MemoryKind::device ? "device"
                                             : managed_name);
}

std::optional<MemoryRequest> parse_memory_kind(std::string_view name) {
  if (name == "system") return MemoryRequest{};
  for (const GpuVendor& vendor : kVendorTable) {
    for (const MemoryKind kind : {MemoryKind::pinned, MemoryKind::device, MemoryKind::managed}) {
      if (name == vendor.name_of(kind)) return MemoryRequest{kind, vendor.id};
    }
  }
  return std::nullopt;
}

}  // namespace transom::mr
