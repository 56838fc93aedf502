#include "races/traps/page_key.h"

#include <cpuid.h>
#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <vector>

namespace transom::races::page_key {
namespace {

constexpr int kRightsComponent = 9;  ///< Of the state that XSAVE writes.

constinit int key = -1;
constinit unsigned rights_offset = 0;

std::uint32_t with_rights(std::uint32_t rights, bool allowed) noexcept {
  return (rights & ~(3U << 2 * key)) | (allowed ? 0 : std::uint32_t{PKEY_DISABLE_ACCESS} << 2 * key);
}

struct Piece {
  Bounds pages;
  int protection;
  bool ordinary;
};

/// pkey_mprotect sets the protection too, and only this file tells what that is.
std::vector<Piece> mappings_in(const Bounds& pages) {
  std::vector<Piece> pieces;
  std::FILE* maps = std::fopen("/proc/self/maps", "re");
  if (maps == nullptr) return pieces;
  char* line = nullptr;
  for (std::size_t capacity = 0; ::getline(&line, &capacity, maps) > 0;) {
    char* rest = nullptr;
    const auto begin = static_cast<Address>(std::strtoull(line, &rest, 16));
    const auto end = static_cast<Address>(std::strtoull(rest + 1, &rest, 16));
    if (end <= pages.begin) continue;
    if (begin >= pages.end) break;
    const std::string_view text = rest;  // " rw-p 00000000 00:00 0   NAME"
    const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
    const bool device = has(" /dev/") && !has(" /dev/shm/") && !has(" /dev/zero");
    pieces.push_back({{std::max(begin, pages.begin), std::min(end, pages.end)},
                      (text[1] == 'r' ? PROT_READ : 0) | (text[2] == 'w' ? PROT_WRITE : 0) |
                          (text[3] == 'x' ? PROT_EXEC : 0),
                      text.starts_with(" rw-") && !device && !has("[stack")});
  }
  std::free(line);
  std::ignore = std::fclose(maps);
  return pieces;
}

bool set_key(const Piece& piece, int number) noexcept {
  return ::pkey_mprotect(pointer_to(piece.pages.begin), piece.pages.bytes(), piece.protection, number) == 0;
}

}  // namespace

void allocate() noexcept {
  constexpr unsigned kXsaveLeaf = 0xd;
  unsigned bytes = 0;
  unsigned unused = 0;
  if (__get_cpuid_count(kXsaveLeaf, kRightsComponent, &bytes, &rights_offset, &unused, &unused) != 0 &&
      bytes != 0)
    key = ::pkey_alloc(0, 0);
}

bool exists() noexcept { return key >= 0; }

bool may_be(std::uint32_t number) noexcept {
  return key >= 0 && (number == 0 || static_cast<int>(number) == key);
}

void allow(bool allowed) noexcept {
  if (key < 0) return;
  std::uint32_t rights = 0;
  asm volatile("rdpkru" : "=a"(rights) : "c"(0) : "rdx");
  asm volatile("wrpkru" : : "a"(with_rights(rights, allowed)), "c"(0), "d"(0) : "memory");
}

void allow(ucontext_t& context, bool allowed) noexcept {
  constexpr std::size_t kComponentsOffset = 512;
  if (key < 0) return;
  auto* state = reinterpret_cast<std::byte*>(context.uc_mcontext.fpregs);
  const auto components = load<std::uint64_t>(state + kComponentsOffset);
  const bool saved = (components >> kRightsComponent & 1) != 0;
  store(state + rights_offset, with_rights(saved ? load<std::uint32_t>(state + rights_offset) : 0, allowed));
  store(state + kComponentsOffset, components | 1U << kRightsComponent);
}

bool assign(const Bounds& pages) {
  const std::vector<Piece> pieces = mappings_in(pages);
  std::uint64_t ordinary = 0;
  for (const Piece& piece : pieces) ordinary += piece.ordinary ? piece.pages.bytes() : 0;
  if (ordinary != pages.bytes()) return false;
  if (std::ranges::all_of(pieces, [](const Piece& piece) { return set_key(piece, key); })) return true;
  for (const Piece& piece : pieces) set_key(piece, 0);
  return false;
}

void remove(const Bounds& pages) {
  for (const Piece& piece : mappings_in(pages)) set_key(piece, 0);
}

}  // namespace transom::races::page_key
