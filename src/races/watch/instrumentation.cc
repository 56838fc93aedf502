#include "races/watch/instrumentation.h"

#include <dlfcn.h>

#include <map>
#include <string>

#include "races/traps/thread_state.h"
#include "races/traps/touch_log.h"

namespace transom::races::instrumentation {
namespace {

void (*drain_log)() = nullptr;

void note(const void* address, std::size_t bytes, std::uint8_t width, bool writes, const void* caller) {
  ThreadState& thread = this_thread;
  const Bounds range{address_of(address), address_of(address) + static_cast<Address>(bytes)};
  if (bytes == 0 || thread.inside || !touch_log.may_matter(range)) return;
  thread.inside = true;
  thread.has_accessed = true;
  const Touch touch{range,  {reinterpret_cast<std::uintptr_t>(caller)},
                    width,  static_cast<std::uint8_t>(thread.strand),
                    writes, false};
  if (thread.lender != 0) drain_log();
  while (!touch_log.add(touch)) drain_log();
  thread.inside = false;
}

struct Hook {
  void* function;
  void** next;
};

/// Each hook ends with a jump, so the runtime still finds the program's return address.
template <std::uint8_t kWidth, bool kWrites, int kVariant>
struct Scalar {
  static void function(void* address) {
    note(address, kWidth, kWidth, kWrites, __builtin_return_address(0));
    return next(address);
  }
  static inline void (*next)(void*);
};

template <bool kWrites>
struct Range {
  static void function(void* address, std::size_t bytes) {
    note(address, bytes, 0, kWrites, __builtin_return_address(0));
    return next(address, bytes);
  }
  static inline void (*next)(void*, std::size_t);
};

enum class Block : std::uint8_t { copy, move, set };

template <Block kBlock>
struct Bulk {
  static void* function(void* to, const void* from, std::size_t bytes) {
    if (kBlock != Block::set) note(from, bytes, 0, false, __builtin_return_address(0));
    note(to, bytes, 0, true, __builtin_return_address(0));
    return next(to, from, bytes);
  }
  static inline void* (*next)(void*, const void*, std::size_t);
};

template <class Kind>
Hook hook() noexcept {
  return {reinterpret_cast<void*>(Kind::function), reinterpret_cast<void**>(&Kind::next)};
}

template <std::uint8_t... kWidth>
void add_scalars(std::map<std::string, Hook, std::less<>>& hooks) {
  const auto add = [&](const char* stem, int width, Hook one) {
    hooks.emplace(stem + std::to_string(width), one);
  };
  (add("__tsan_read", kWidth, hook<Scalar<kWidth, false, 0>>()), ...);
  (add("__tsan_write", kWidth, hook<Scalar<kWidth, true, 0>>()), ...);
  (add("__tsan_unaligned_read", kWidth, hook<Scalar<kWidth, false, 1>>()), ...);
  (add("__tsan_unaligned_write", kWidth, hook<Scalar<kWidth, true, 1>>()), ...);
}

/// Transom's own modules are instrumented in a build with the sanitizer.
bool is_instrumented(const Image& image) {
  const std::string_view file = image.file;
  if (file.find("/interposer-") != std::string_view::npos || file.find("/mca_osc_") != std::string_view::npos)
    return false;
  bool found = false;
  Import::for_each(
      image, [&](std::string_view name, const Import& /*import*/) { found |= name == "__tsan_func_entry"; });
  return found;
}

}  // namespace

void for_each_import(const std::function<void(std::string_view, const Import&, void*)>& visit) {
  std::vector<std::pair<std::string_view, Import>> imports;
  Image::for_each([&](const Image& image) {
    if (is_instrumented(image))
      Import::for_each(
          image, [&](std::string_view name, const Import& import) { imports.emplace_back(name, import); });
  });
  // The import itself may not be bound yet. Its name ends with a null character.
  for (const auto& [name, import] : imports) {
    if (void* function = ::dlsym(RTLD_DEFAULT, name.data())) visit(name, import, function);
  }
}

bool is_present() {
  bool found = false;
  if (::dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr)
    Image::for_each([&](const Image& image) { found |= is_instrumented(image); });
  return found;
}

bool uses_openmp() {
  bool found = false;
  for_each_import([&](std::string_view name, const Import& /*import*/, void* /*function*/) {
    found |= name.starts_with("GOMP_parallel");
  });
  return found;
}

void listen(void (*drain)()) {
  drain_log = drain;
  std::map<std::string, Hook, std::less<>> hooks{{"__tsan_read_range", hook<Range<false>>()},
                                                 {"__tsan_write_range", hook<Range<true>>()},
                                                 {"memcpy", hook<Bulk<Block::copy>>()},
                                                 {"memmove", hook<Bulk<Block::move>>()},
                                                 {"memset", hook<Bulk<Block::set>>()}};
  add_scalars<1, 2, 4, 8, 16>(hooks);
  for_each_import([&](std::string_view name, const Import& import, void* function) {
    const auto found = hooks.find(name);
    if (found == hooks.end()) return;
    *found->second.next = function;
    std::ignore = import.redirect(found->second.function);
  });
}

}  // namespace transom::races::instrumentation
