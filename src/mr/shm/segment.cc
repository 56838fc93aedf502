#include "mr/shm/segment.h"

#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/bytes.h"

namespace transom::mr {
namespace {

/// Empty, with `errno` set, if the kernel refuses.
Mapping attach(int id, std::size_t bytes) noexcept {
  void* data = ::shmat(id, nullptr, 0);
  return address_of(data) != -1 ? Mapping::adopt(data, bytes) : Mapping();
}

}  // namespace

/// The token is the segment's last word.
std::optional<Segment> create_segment(std::uint64_t bytes, std::uint64_t token) {
  const std::size_t size = round_up(bytes + sizeof token, page_bytes());
  const int id = ::shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | S_IRUSR | S_IWUSR);
  if (id < 0) return std::nullopt;
  Mapping mapping = attach(id, size);
  // Linux lets others attach a removed segment for as long as anyone has it.
  ::shmctl(id, IPC_RMID, nullptr);
  if (mapping.data() == nullptr) return std::nullopt;
  store(mapping.data() + size - sizeof token, token);
  return Segment{id, ::getpid(), std::move(mapping)};
}

bool segments_plentiful() noexcept {
  shminfo limits{};
  shm_info usage{};
  return ::shmctl(0, IPC_INFO, reinterpret_cast<shmid_ds*>(&limits)) < 0 ||
         ::shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&usage)) < 0 ||
         static_cast<std::uint64_t>(usage.used_ids) < limits.shmmni / 2;
}

std::optional<Segment> open_segment(int id, std::uint64_t token) {
  shmid_ds status{};
  if (::shmctl(id, IPC_STAT, &status) != 0 || (status.shm_perm.mode & SHM_DEST) == 0 ||
      status.shm_segsz % page_bytes() != 0) {
    return std::nullopt;
  }
  Mapping mapping = attach(id, status.shm_segsz);
  if (mapping.data() == nullptr && errno == ENOMEM) fail_to_map(status.shm_segsz);
  if (mapping.data() == nullptr ||
      load<std::uint64_t>(mapping.data() + status.shm_segsz - sizeof token) != token) {
    return std::nullopt;
  }
  return Segment{id, status.shm_cpid, std::move(mapping)};
}

}  // namespace transom::mr
