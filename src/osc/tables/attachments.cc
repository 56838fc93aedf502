#include "osc/tables/attachments.h"

#include "base/error.h"

namespace transom::osc {

void Attachments::attach(Address base, std::uint64_t bytes) {
  Address end = 0;
  if (__builtin_add_overflow(base, bytes, &end))
    fail(Errc::attach, "the region wraps around the address space");
  if (bytes == 0) {
    empty_.insert(base);
    return;
  }
  const auto after = ends_.lower_bound(end);
  if (after != ends_.begin() && std::prev(after)->second > base) {
    fail(Errc::attach, bytes, " bytes at ", Hex{static_cast<std::uint64_t>(base)},
         " overlap the region attached at ", Hex{static_cast<std::uint64_t>(std::prev(after)->first)});
  }
  ends_.emplace_hint(after, base, end);
}

Bounds Attachments::detach(Address base) {
  // An empty region first: it may share its base with one that is still in use.
  if (empty_.extract(base)) return {base, base};
  const auto region = ends_.extract(base);
  if (!region) fail(Errc::attach, "no region is attached at ", Hex{static_cast<std::uint64_t>(base)});
  return {base, region.mapped()};
}

std::optional<Bounds> Attachments::region_around(Bounds bounds) const noexcept {
  const auto after = ends_.upper_bound(bounds.begin);
  if (after == ends_.begin() || std::prev(after)->second < bounds.end) return std::nullopt;
  return Bounds{std::prev(after)->first, std::prev(after)->second};
}

bool Attachments::hold(Bounds bounds) const noexcept {
  auto next = ends_.upper_bound(bounds.begin);
  if (next == ends_.begin()) return false;
  Address reached = std::prev(next)->second;
  for (; reached < bounds.end && next != ends_.end() && next->first == reached; ++next)
    reached = next->second;
  return reached >= bounds.end;
}

bool Attachments::hold(const Run& run) const noexcept {
  const auto bounds = run.bounds();
  if (!bounds) return false;
  if (hold(*bounds)) return true;
  for (std::uint64_t i = 0; i < run.count; ++i) {
    if (!hold(Bounds{run.block(i), run.block(i) + static_cast<Address>(run.length)})) return false;
  }
  return true;
}

}  // namespace transom::osc
