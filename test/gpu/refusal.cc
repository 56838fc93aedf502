// What takes the place of a driver in a build without the vendor's headers refuses device memory, takes the
// host's, and starts nothing.
#include "../rma/memory.h"
#include "base/error.h"
#include "mr/gpu/vendors.h"

int main() {
  using namespace transom;
  const gpu_vendor& wanted = *wanted_vendor(0);
  const mr::GpuVendor& known = mr::vendor_of(mr::parse_memory_kind(wanted.kinds[DEVICE])->vendor);
  mr::GpuDriver& driver = mr::open_refusing_driver(known.id, SharedLibrary(known.library, RTLD_LAZY));
  if (driver.find(address_of(&known)) || wanted.in_use() != 0) return 1;

  enter_gpu(1);
  if (driver.find(address_of(&known)) || driver.find(address_of(allocate_kind(PINNED, 8)))) return 1;
  const auto refusal = capture_error([&] { driver.find(address_of(allocate_kind(DEVICE, 8))); });
  if (!refusal || refusal->code() != Errc::gpu) return 1;
  std::puts(refusal->what());
  return std::string_view(refusal->what()).ends_with(known.option) ? 0 : 1;
}
