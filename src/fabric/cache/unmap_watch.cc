#include "fabric/cache/unmap_watch.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <string>

#include "base/error.h"
#include "os/pages.h"
#include "os/thread.h"

namespace transom::fabric {
namespace {

using Range = UnmapWatch::Range;

// Headers before Linux 5.11 lack these.
constexpr int kUserModeOnly = 1;
constexpr std::uint64_t kModeWriteProtect = 2;
struct WriteProtection {
  uffdio_range range;
  std::uint64_t mode;
};
constexpr unsigned long kWriteProtect = _IOWR(UFFDIO, 6, WriteProtection);

/// No page is ever write-protected, so this mode brings the events and no faults.
bool register_range(int descriptor, Range range) {
  uffdio_register request{{range.begin, range.end - range.begin}, kModeWriteProtect, 0};
  return ::ioctl(descriptor, UFFDIO_REGISTER, &request) == 0;
}

/// Some architectures have no write protection.
bool can_register(int descriptor) {
  const auto bytes = page_bytes();
  void* page = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return false;
  uffdio_range range{reinterpret_cast<std::uintptr_t>(page), bytes};
  const bool registered = register_range(descriptor, {range.start, range.start + bytes});
  // Nobody would read the event of a registered page yet.
  if (!registered || ::ioctl(descriptor, UFFDIO_UNREGISTER, &range) == 0) ::munmap(page, bytes);
  return registered;
}

/// Returns a negative number on failure. Asking for faults in user mode only needs no privilege.
int open_userfaultfd() {
  const auto descriptor =
      static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | kUserModeOnly));
  uffdio_api api{UFFD_API, UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
                 0};
  if (descriptor < 0 || (::ioctl(descriptor, UFFDIO_API, &api) == 0 && can_register(descriptor)))
    return descriptor;
  ::close(descriptor);
  return -1;
}

/// The whole mappings that hold the range, if all can be watched. Registering a part of a mapping
/// would split it, and the program's own mremap of the whole would then fail.
std::optional<Range> mappings_of(Range range) {
  std::ifstream maps("/proc/self/maps");
  Range found{};
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    Range one;
    char dash = 0;
    fields >> std::hex >> one.begin >> dash >> one.end;
    if (one.end <= range.begin) continue;
    std::string rights, offset, device, inode, path;
    fields >> rights >> offset >> device >> inode >> path;
    // The pages of Transom's own shared memory go only together with their mapping.
    const bool watchable = (rights.ends_with('p') && inode == "0") || path == "/memfd:transom";
    const bool adjoins = found.end == 0 ? one.begin <= range.begin : one.begin == found.end;
    if (!adjoins || !watchable) break;
    found = {found.end == 0 ? one.begin : found.begin, one.end};
    if (found.end >= range.end) return found;
  }
  return std::nullopt;
}

}  // namespace

UnmapWatch* UnmapWatch::instance() {
  static UnmapWatch* const only = []() -> UnmapWatch* {
    const int descriptor = open_userfaultfd();
    if (descriptor < 0) return nullptr;
    std::unique_ptr<UnmapWatch> watch(new UnmapWatch(descriptor));
    if (!capture_error([&] {
          ::pthread_detach(start_thread("transom-unmap", [raw = watch.get()] { raw->read_events(); }));
        }))
      return watch.release();
    ::close(descriptor);
    return nullptr;
  }();
  return only;
}

void UnmapWatch::read_events() noexcept {
  for (pollfd readable{descriptor_, POLLIN, 0}; (readable.revents & (POLLNVAL | POLLERR)) == 0;) {
    if (::poll(&readable, 1, -1) != 1) continue;
    reading_ = true;
    for (uffd_msg event{}; ::read(descriptor_, &event, sizeof event) == sizeof event; ++length_) {
      const bool moved = event.event == UFFD_EVENT_REMAP;
      Entry& next = log_[length_ % log_.size()];
      next.begin = moved ? event.arg.remap.from : event.arg.remove.start;
      next.end = moved ? event.arg.remap.from + event.arg.remap.len : event.arg.remove.end;
    }
    reading_ = false;
  }
}

/// All memory if the entry has been overwritten.
Range UnmapWatch::entry(std::uint64_t index) const noexcept {
  const Entry& slot = log_[index % log_.size()];
  const Range range{slot.begin, slot.end};
  return length_ - index < log_.size() ? range : Range{0, UINTPTR_MAX};
}

bool UnmapWatch::untouched(Range range, std::uint64_t since) const noexcept {
  // Addresses are free for another thread's mmap before their event is queued. From the unmapping until the
  // event has been read, this call returns EAGAIN; otherwise it refuses the empty range.
  WriteProtection nothing{};
  if (::ioctl(descriptor_, kWriteProtect, &nothing) == 0 || errno != EINVAL || reading_) return false;
  for (std::uint64_t index = since; index < length_; ++index) {
    const Range lost = entry(index);
    if (lost.begin < range.end && range.begin < lost.end) return false;
  }
  return true;
}

bool UnmapWatch::intact(Range range) const noexcept { return untouched(range, reported_); }

/// The part of the range's mappings that is certain to be watched afterwards.
std::optional<Range> UnmapWatch::register_mappings(Range range) const {
  const std::optional<Range> before = mappings_of(range);
  if (!before || !register_range(descriptor_, *before)) return std::nullopt;
  // What another thread has unmapped meanwhile was not registered, and has raised no event.
  const std::optional<Range> after = mappings_of(range);
  if (!after) return std::nullopt;
  return Range{std::max(before->begin, after->begin), std::min(before->end, after->end)};
}

bool UnmapWatch::watch(Range range) {
  const std::lock_guard lock(watch_mutex_);
  for (const Known& known : recent_) {
    if (range.begin < known.range.begin || known.range.end < range.end) continue;
    if (!known.watched || untouched(range, known.since)) return known.watched;
  }
  const std::uint64_t since = length_;
  const std::optional<Range> whole = register_mappings(range);
  recent_[next_recent_++ % recent_.size()] = {whole.value_or(range), since, whole.has_value()};
  return whole.has_value();
}

bool UnmapWatch::report(const std::function<void(Range)>& on_loss) {
  if (reported_ == length_) return false;
  const std::lock_guard lock(report_mutex_);
  for (const std::uint64_t end = length_; reported_ < end;) {
    const Range lost = entry(reported_);
    on_loss(lost);
    reported_ = lost.end == UINTPTR_MAX ? end : reported_ + 1;
  }
  return true;
}

}  // namespace transom::fabric
