// Tells a vendor's device memory from system memory without that vendor's headers. The few numbers and
// layouts that this takes are fixed by each driver's ABI.

#include <algorithm>
#include <mutex>
#include <span>

#include "base/error.h"
#include "mr/gpu/vendors.h"

namespace transom::mr {
namespace {

class RefusingDriver : public GpuDriver {
 public:
  explicit RefusingDriver(fabric::Vendor vendor) noexcept : vendor_(vendor) {}

  std::optional<Allocation> find(Address address) final {
    if (on_device(address)) fail(Errc::gpu, "this is GPU memory, but ", vendor_of(vendor_).refusal());
    return std::nullopt;
  }
  std::optional<Extent> extent_at(Address /*address*/) noexcept final { return std::nullopt; }
  std::vector<Gpu*> gpus() final { return {}; }

 protected:
  ~RefusingDriver() = default;

 private:
  virtual bool on_device(Address address) = 0;

  fabric::Vendor vendor_;
};

class RefusingCuda final : public RefusingDriver {
 public:
  explicit RefusingCuda(const SharedLibrary& library) noexcept : RefusingDriver(fabric::Vendor::cuda) {
    library.bind("cuPointerGetAttributes", attributes_);
  }

 private:
  bool on_device(Address address) override {
    constexpr int kMemoryType = 2;
    constexpr int kIsManaged = 8;
    constexpr unsigned kDeviceMemory = 2;
    unsigned type = 0;
    unsigned managed = 0;
    std::array names{kMemoryType, kIsManaged};
    std::array<void*, 2> values{&type, &managed};
    if (attributes_ != nullptr) attributes_(names.size(), names.data(), values.data(), address);
    return type == kDeviceMemory || managed != 0;
  }

  int (*attributes_)(unsigned count, int* names, void** values, std::uint64_t address) = nullptr;
};

class RefusingLevelZero final : public RefusingDriver {
 public:
  explicit RefusingLevelZero(const SharedLibrary& library) noexcept
      : RefusingDriver(fabric::Vendor::level_zero),
        bound_(library.bind("zeDriverGet", drivers_) && library.bind("zeContextCreate", create_context_) &&
               library.bind("zeMemGetAllocProperties", properties_)) {}

 private:
  struct ContextDescription {
    unsigned structure_type = 0xd;
    const void* next = nullptr;
    unsigned flags = 0;
  };

  struct Properties {
    unsigned structure_type = 0x17;
    void* next = nullptr;
    unsigned type = 0;
    std::uint64_t id = 0;
    std::uint64_t page_bytes = 0;
  };

  bool on_device(Address address) override {
    constexpr unsigned kDeviceMemory = 2;
    constexpr unsigned kSharedMemory = 3;
    return std::ranges::any_of(contexts(), [&](void* context) {
      Properties found;
      return properties_(context, pointer_to(address), &found, nullptr) == 0 &&
             (found.type == kDeviceMemory || found.type == kSharedMemory);
    });
  }

  /// One for each driver, once the program has started them.
  std::span<void* const> contexts() {
    std::uint32_t count = 0;
    if (!bound_ || drivers_(&count, nullptr) != 0 || count == 0) return {};
    std::call_once(created_, [&] {
      std::vector<void*> drivers(count);
      drivers_(&count, drivers.data());
      const ContextDescription description;
      for (void* driver : drivers) {
        if (void* context = nullptr; create_context_(driver, &description, &context) == 0)
          contexts_.push_back(context);
      }
    });
    return contexts_;
  }

  int (*drivers_)(std::uint32_t* count, void** drivers) = nullptr;
  int (*create_context_)(void* driver, const ContextDescription* description, void** context) = nullptr;
  int (*properties_)(void* context, const void* address, Properties* properties, void** device) = nullptr;
  const bool bound_;
  std::once_flag created_;
  std::vector<void*> contexts_;
};

class RefusingRocm final : public RefusingDriver {
 public:
  explicit RefusingRocm(const SharedLibrary& library) noexcept
      : RefusingDriver(fabric::Vendor::rocm),
        bound_(library.bind("hsa_amd_pointer_info", pointer_info_) &&
               library.bind("hsa_agent_get_info", agent_info_)) {}

 private:
  struct PointerInfo {
    std::uint32_t bytes = sizeof(PointerInfo);
    unsigned type = 0;
    std::array<void*, 4> range_and_user_data{};
    std::uint64_t owner = 0;
  };

  bool on_device(Address address) override {
    constexpr int kDeviceType = 17;
    constexpr unsigned kGpu = 1;
    PointerInfo found;
    unsigned type = 0;
    return bound_ && pointer_info_(pointer_to(address), &found, nullptr, nullptr, nullptr) == 0 &&
           found.type != 0 && agent_info_(found.owner, kDeviceType, &type) == 0 && type == kGpu;
  }

  int (*pointer_info_)(const void* address, PointerInfo* info, void*, void*, void*) = nullptr;
  int (*agent_info_)(std::uint64_t agent, int attribute, void* value) = nullptr;
  const bool bound_;
};

template <class Driver>
GpuDriver& only(const SharedLibrary& library) {
  static auto& driver = *new Driver(library);
  return driver;
}

}  // namespace

GpuDriver& open_refusing_driver(fabric::Vendor vendor, const SharedLibrary& library) {
  constexpr std::array kOpeners{only<RefusingCuda>, only<RefusingLevelZero>, only<RefusingRocm>};
  static_assert(kOpeners.size() == kGpuVendors);
  return kOpeners[static_cast<std::size_t>(vendor)](library);
}

}  // namespace transom::mr
