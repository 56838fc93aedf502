#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/error.h"
#include "mr/gpu/driver.h"

namespace transom::osc {

enum class Flavor : std::uint8_t { create, allocate, shared, dynamic };

/// Returns a window's current name. It may call the host MPI, so the engine's lock must be free.
using WindowName = std::function<std::string()>;

/// The arguments of a call that creates a window.
struct WindowSpec {
  Flavor flavor = Flavor::create;
  void* base = nullptr;
  std::int64_t size = 0;
  std::int64_t disp_unit = 1;
  bool page_per_rank = false;        ///< MPI's alloc_shared_noncontig.
  std::uint64_t alignment = 1;       ///< Of allocated memory; a power of two.
  mr::MemoryRequest memory{};        ///< Of an allocated window.
  bool system_buffers_only = false;  ///< The program's promise, which covers `base` too.
  bool single_elements = false;  ///< The program's promise that accumulates on this rank are of few elements.
  WindowName name = [] { return std::string(); };
  std::shared_ptr<const Error> failure{};  ///< Met by this rank's adapter. The other ranks must fail too.

  /// Throws if there is a failure, or if the arguments are wrong.
  void check() const {
    if (failure) throw Error(*failure);
    if (size < 0) fail(Errc::size, "the window's size is negative: ", size);
    if (disp_unit <= 0) fail(Errc::displacement, "the displacement unit is not positive: ", disp_unit);
    if (flavor == Flavor::create && base == nullptr && size != 0)
      fail(Errc::argument, "the window's base is null, and its size is ", size);
  }

  /// What to allocate beyond the size, so that `skip` can align the base.
  [[nodiscard]] std::uint64_t slack() const noexcept { return alignment > kCacheLine ? alignment : 0; }
  [[nodiscard]] std::uint64_t skip(const std::byte* block) const noexcept {
    return slack() != 0 ? round_up(address_of(block), alignment) - address_of(block) : 0;
  }
};

}  // namespace transom::osc
