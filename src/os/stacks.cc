#include "os/stacks.h"

#include <link.h>
#include <pthread.h>

#include <span>

#include "base/bytes.h"

namespace transom {
namespace {

/// With room for the padding that their alignment may take.
std::size_t thread_local_bytes() noexcept {
  std::size_t bytes = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* total) {
        for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type == PT_TLS)
            *static_cast<std::size_t*>(total) += segment.p_memsz + 3 * segment.p_align;
        }
        return 0;
      },
      &bytes);
  return bytes;
}

std::size_t default_bytes() noexcept {
  pthread_attr_t attributes;
  std::size_t bytes = 0;
  if (::pthread_getattr_default_np(&attributes) != 0) return bytes;
  ::pthread_attr_getstacksize(&attributes, &bytes);
  ::pthread_attr_destroy(&attributes);
  return bytes;
}

void set_default_bytes(std::size_t bytes) noexcept {
  pthread_attr_t attributes;
  if (::pthread_getattr_default_np(&attributes) != 0) return;
  ::pthread_attr_setstacksize(&attributes, bytes);
  ::pthread_setattr_default_np(&attributes);
  ::pthread_attr_destroy(&attributes);
}

}  // namespace

std::size_t roomy_stack_bytes() noexcept { return round_up(thread_local_bytes() + 2 * kMiB, kMiB); }

bool default_stack_is_cramped() noexcept { return default_bytes() < thread_local_bytes() + 128 * kKiB; }

RoomyStacks::RoomyStacks() noexcept {
  if (!default_stack_is_cramped()) return;
  before_ = default_bytes();
  set_default_bytes(roomy_stack_bytes());
}

RoomyStacks::~RoomyStacks() {
  if (before_ != 0) set_default_bytes(before_);
}

}  // namespace transom
