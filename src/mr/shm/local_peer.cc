#include "mr/shm/local_peer.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>

#include "base/error.h"
#include "mr/shm/segment.h"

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

}  // namespace

bool LocalPeer::alive() const {
  if (name_.process == 0) return true;
  if (::kill(name_.process, 0) != 0 && errno == ESRCH) return false;
  // The file may be hidden, or this process out of descriptors.
  std::ifstream file(concat("/proc/", name_.process, "/stat"));
  std::string line;
  return !std::getline(file, line) || line.substr(line.rfind(')') + 1, 2) != " Z";
}

File LocalPeer::duplicate_file(int descriptor) const {
  const File process(static_cast<int>(::syscall(SYS_pidfd_open, name_.process, 0)));
  File file(process.get() >= 0 ? static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), descriptor, 0))
                               : -1);
  if (file.get() < 0) fail(Errc::setup, "pidfd_getfd failed: ", std::generic_category().message(errno));
  return file;
}

/// The file is opened anew for each mapping, so that a crowded node uses up no descriptors.
File LocalPeer::open_file() const {
  const std::string path = concat("/proc/", name_.process, "/fd/", name_.file);
  // In another PID namespace the path may name anything, and opening a device can have effects.
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 0) return File(-1);
  File file = File::open_existing(path.c_str());
  ArenaHeader header{};
  const bool right =
      ::pread(file.get(), &header, sizeof header, 0) == sizeof header && header.token == name_.token;
  return right ? std::move(file) : File(-1);
}

std::unique_ptr<LocalPeer> LocalPeer::open(const ArenaName& name) {
  std::unique_ptr<LocalPeer> local_peer(new LocalPeer(name));
  if (const std::optional<int> id = name.segment()) {
    std::optional<Segment> segment = open_segment(*id, name.token);
    if (!segment) return nullptr;
    local_peer->name_.process = segment->creator;
    local_peer->first_slab_ = std::move(segment->mapping);
  } else {
    const File file = local_peer->open_file();
    if (file.get() < 0) return nullptr;
    local_peer->first_slab_ = Mapping(file.get(), 0, Arena::kSlabBytes);
  }

  std::uint64_t token = 0;
  iovec here{&token, sizeof token};
  iovec there{pointer_to(load<ArenaHeader>(local_peer->first_slab_.data()).own_address), sizeof token};
  local_peer->attachable_ = local_peer->read({&here, 1}, {&there, 1}) && token == name.token;
  return local_peer;
}

Mapping LocalPeer::map_pages(Place place) const {
  if (const std::optional<int> id = place.segment()) {
    if (std::optional<Segment> segment = open_segment(*id, name_.token))
      return std::move(segment->mapping).narrow(place.offset_in_segment(), place.bytes);
    fail(Errc::no_memory, "cannot attach the shared memory of process ", name_.process,
         "; it has ended, or is in another IPC namespace");
  }
  Mapping mapping;
  std::ignore = capture_error([&] {
    if (const File file = open_file(); file.get() >= 0) mapping = {file.get(), place.offset, place.bytes};
  });
  if (mapping.data() != nullptr) return mapping;
  if (!alive()) fail(Errc::no_memory, "process ", name_.process, " has ended, and its shared memory with it");
  // The peer has forbidden others to inspect it since, or this process is out of descriptors.
  return first_slab_.view_beyond(place.offset, place.bytes);
}

View LocalPeer::map(Place place) {
  View view;
  if (place.bytes > Arena::kLargestInSlab) {
    view.mapping = map_pages(place);
    view.data = view.mapping.data();
    return view;
  }
  const std::uint64_t start = place.offset % Arena::kSlabBytes;
  const std::lock_guard lock(mutex_);
  Mapping& slab = place.offset == start ? first_slab_ : slabs_[place.offset - start];
  if (slab.data() == nullptr) slab = map_pages({place.offset - start, Arena::kSlabBytes});
  view.data = slab.data() + start;
  return view;
}

/// The kernel moves at most 2 GiB in a call.
bool LocalPeer::copy(decltype(&::process_vm_readv) call, std::span<iovec> here,
                     std::span<iovec> there) noexcept {
  while (!here.empty()) {
    const ssize_t moved = call(name_.process, here.data(), here.size(), there.data(), there.size(), 0);
    if (moved <= 0) {
      // EFAULT and ENOMEM concern only these pages, such as a device's, which the kernel cannot pin.
      if (errno != EFAULT && errno != ENOMEM) attachable_.store(false, std::memory_order_relaxed);
      return false;
    }
    consume(here, moved);
    consume(there, moved);
  }
  return true;
}

}  // namespace transom::mr
