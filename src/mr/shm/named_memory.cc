#include "mr/shm/named_memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "base/error.h"
#include "base/random.h"
#include "os/limits.h"

namespace transom::mr {
namespace {

std::string path_of(std::uint64_t name) { return concat("/dev/shm/transom-", name); }

File create(const std::string& path) {
  File file(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.get() < 0) fail(Errc::shared, "cannot create a file in /dev/shm: ", shortage_text(errno));
  return file;
}

/// Returns an `errno`. The pages are left to their first touch, which puts them on the right NUMA node, but
/// raises SIGBUS if the file system is full.
int grow(const File& file, std::uint64_t bytes) noexcept {
  struct statvfs room {};
  if (::fstatvfs(file.get(), &room) == 0 && room.f_blocks != 0 && bytes / room.f_frsize >= room.f_bavail)
    return ENOSPC;
  if (!file_size_allowed(bytes)) return EFBIG;
  return ::ftruncate(file.get(), static_cast<off_t>(bytes)) == 0 ? 0 : errno;
}

}  // namespace

NamedMemory::NamedMemory() : name_(random_word()), file_(create(path_of(name_))) {}

NamedMemory::~NamedMemory() { ::unlink(path_of(name_).c_str()); }

void NamedMemory::resize(std::uint64_t bytes) {
  if (const int error = grow(file_, bytes))
    fail(Errc::no_memory, "cannot get ", bytes, " bytes in /dev/shm: ", shortage_text(error));
}

void NamedMemory::reserve(std::uint64_t bytes) {
  resize(bytes);
  if (::fallocate(file_.get(), 0, 0, static_cast<off_t>(bytes)) != 0)
    fail(Errc::no_memory, "cannot get ", bytes, " bytes in /dev/shm: ", shortage_text(errno));
}

bool NamedMemory::visible(std::uint64_t name) {
  return File::open_existing(path_of(name).c_str()).get() >= 0;
}

Mapping NamedMemory::map(std::uint64_t name, std::uint64_t bytes) {
  return {File::open_existing(path_of(name).c_str()).get(), 0, bytes};
}

}  // namespace transom::mr
