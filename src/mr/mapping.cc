#include "mr/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

namespace transom::mr {
namespace {

std::byte* map(std::size_t bytes, int flags, int file, std::uint64_t offset) {
  void* data = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file, static_cast<off_t>(offset));
  if (data == MAP_FAILED) fail(Errc::no_memory, "cannot map ", bytes, " bytes: ", system_error_text());
  return static_cast<std::byte*>(data);
}

}  // namespace

Mapping::Mapping(std::size_t bytes) : data_(map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), bytes_(bytes) {}

Mapping::Mapping(int file, std::uint64_t offset, std::size_t bytes)
    : data_(map(bytes, MAP_SHARED, file, offset)), bytes_(bytes) {}

Mapping::~Mapping() {
  if (data_ != nullptr) ::munmap(data_, bytes_);
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::size_t page_bytes() noexcept { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

}  // namespace transom::mr
