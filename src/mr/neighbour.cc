#include "mr/neighbour.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "base/error.h"

namespace transom::mr {
namespace {

void consume(std::span<iovec>& pieces, std::size_t bytes) {
  while (!pieces.empty() && bytes >= pieces.front().iov_len) {
    bytes -= pieces.front().iov_len;
    pieces = pieces.subspan(1);
  }
  if (pieces.empty()) return;
  pieces.front().iov_base = static_cast<std::byte*>(pieces.front().iov_base) + bytes;
  pieces.front().iov_len -= bytes;
}

/// The kernel moves at most 2 GiB in a call.
void copy_all(decltype(&::process_vm_readv) copy, pid_t process, std::span<iovec> here,
              std::span<iovec> there) {
  while (!here.empty()) {
    const ssize_t moved = copy(process, here.data(), here.size(), there.data(), there.size(), 0);
    if (moved <= 0) {
      fail(Errc::transport, "cross-memory attach to process ", process, " failed: ", system_error_text());
    }
    consume(here, moved);
    consume(there, moved);
  }
}

}  // namespace

std::string Neighbour::arena_path() const { return concat("/proc/", name_.process, "/fd/", name_.file); }

bool Neighbour::alive() const {
  struct stat status {};
  if (::stat(arena_path().c_str(), &status) == 0) return true;
  if (errno != EACCES) return errno != ENOENT && errno != ESRCH;
  // That is also what a zombie's folder says, since it belongs to root.
  std::ifstream file(concat("/proc/", name_.process, "/stat"));
  std::string line;
  return !std::getline(file, line) || line.substr(line.rfind(')') + 1, 2) != " Z";
}

/// The file is opened anew for each mapping, so that a crowded node uses up no descriptors.
File Neighbour::open_arena(ArenaHeader& header) const {
  const std::string path = arena_path();
  // In another PID namespace the path may name anything, and opening a device can have effects.
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 0) return File(-1);
  File file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  const bool right =
      ::pread(file.get(), &header, sizeof header, 0) == sizeof header && header.token == name_.token;
  return right ? std::move(file) : File(-1);
}

std::unique_ptr<Neighbour> Neighbour::open(const ArenaName& name) {
  std::unique_ptr<Neighbour> neighbour(new Neighbour(name));
  ArenaHeader header{};
  if (neighbour->open_arena(header).get() < 0) return nullptr;

  std::uint64_t token = 0;
  const iovec here{&token, sizeof token};
  const iovec there{pointer_to(header.own_address), sizeof token};
  neighbour->attachable_ =
      ::process_vm_readv(name.process, &here, 1, &there, 1, 0) > 0 && token == name.token;
  return neighbour;
}

Mapping Neighbour::map_pages(Place place) const {
  ArenaHeader header{};
  const File file = open_arena(header);
  if (file.get() < 0) {
    fail(Errc::no_memory, "cannot open the shared memory of process ", name_.process,
         "; it has ended, or this one is out of file descriptors");
  }
  return {file.get(), place.offset, place.bytes};
}

View Neighbour::map(Place place) {
  View view;
  if (place.bytes > Arena::kLargestInSlab) {
    view.mapping = map_pages(place);
    view.data = view.mapping.data();
    return view;
  }
  const std::uint64_t start = place.offset % Arena::kSlabBytes;
  const std::lock_guard lock(mutex_);
  Mapping& slab = slabs_[place.offset - start];
  if (slab.data() == nullptr) slab = map_pages({place.offset - start, Arena::kSlabBytes});
  view.data = slab.data() + start;
  return view;
}

void Neighbour::write(std::span<iovec> here, std::span<iovec> there) const {
  copy_all(::process_vm_writev, name_.process, here, there);
}

void Neighbour::read(std::span<iovec> here, std::span<iovec> there) const {
  copy_all(::process_vm_readv, name_.process, here, there);
}

}  // namespace transom::mr
