#include "mr/shm/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "base/bytes.h"
#include "base/error.h"
#include "os/limits.h"

namespace transom::mr {
namespace {

std::byte* map(std::size_t bytes, int flags, int file, std::uint64_t offset) {
  void* data = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file, static_cast<off_t>(offset));
  if (data == MAP_FAILED) fail_to_map(bytes);
  return static_cast<std::byte*>(data);
}

}  // namespace

Mapping::Mapping(std::size_t bytes) : data_(map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), bytes_(bytes) {}

Mapping::Mapping(int file, std::uint64_t offset, std::size_t bytes)
    : data_(map(bytes, MAP_SHARED, file, offset)), bytes_(bytes) {}

Mapping::~Mapping() {
  if (data_ != nullptr) ::munmap(data_, bytes_);
}

Mapping Mapping::adopt(void* data, std::size_t bytes) noexcept {
  Mapping mapping;
  mapping.data_ = static_cast<std::byte*>(data);
  mapping.bytes_ = bytes;
  return mapping;
}

Mapping Mapping::narrow(std::size_t offset, std::size_t bytes) && noexcept {
  const std::size_t end = round_up(offset + bytes, page_bytes());
  if (offset != 0) ::munmap(data_, offset);
  if (end < bytes_) ::munmap(data_ + end, bytes_ - end);
  return adopt(std::exchange(data_, nullptr) + offset, bytes);
}

/// From an old size of zero, mremap makes a second mapping of the same file.
Mapping Mapping::view_beyond(std::size_t offset, std::size_t bytes) const {
  void* data = ::mremap(data_, 0, offset + bytes, MREMAP_MAYMOVE);
  if (data == MAP_FAILED) fail_to_map(offset + bytes);
  return adopt(data, offset + bytes).narrow(offset, bytes);
}

File File::open_existing(const char* path) {
  File file(::open(path, O_RDWR | O_CLOEXEC));
  if (file.get() < 0 && (errno == EMFILE || errno == ENFILE))
    fail(Errc::setup, "cannot open another rank's shared memory: ", shortage_text(errno));
  return file;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void fail_to_map(std::size_t bytes) {
  fail(Errc::no_memory, "cannot map ", bytes, " bytes: ", shortage_text(errno));
}

}  // namespace transom::mr
