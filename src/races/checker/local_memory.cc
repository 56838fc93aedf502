#include "races/checker/local_memory.h"

#include <utility>

#include "os/shared_library.h"
#include "races/traps/callers.h"

namespace transom::races {
namespace {

constexpr std::size_t kHistoryBytes = 32 * kMiB;

}  // namespace

Board::Slot signal_slot(const Board& board, int rank, const Bounds& bytes) noexcept {
  const std::uint64_t word = bytes.begin / kFlagBytes;
  return word == (bytes.end - 1) / kFlagBytes ? board.slot(rank, word) : Board::Slot{rank, Board::any_signal};
}

LocalMemory::LocalMemory(int rank, Timeline& timeline, Board& board, Tally& tally, const RaceHandler& report,
                         bool instrumented)
    : history(report, kHistoryBytes),
      watch(instrumented),
      rank_(rank),
      timeline_(timeline),
      board_(board),
      tally_(tally),
      report_(report) {}

LocalMemory::RegionPosition LocalMemory::expose(const Region& region) {
  watch.add(region.bytes);
  return regions_.insert(region.bytes, region);
}

void LocalMemory::withdraw(RegionPosition position) {
  watch.remove(IntervalIndex<Region>::at(position).bytes);
  regions_.erase(position);
}

const LocalMemory::Region* LocalMemory::region_at(const Bounds& bytes) const {
  const Region* found = nullptr;
  regions_.any_of(bytes, [&](const Region& region) { return found = &region, true; });
  return found;
}

void LocalMemory::compare_with_buffers(const Access& access) {
  constexpr int kMaxComparisons = 256;
  int left = kMaxComparisons;
  const auto visit = [&](const Access& pending) {
    if (const auto bytes = race_between(pending, access)) report_(pending, access, *bytes);
    return --left == 0;
  };
  const Bounds& bounds = access.shape.bounds();
  if (buffers_[1].any_of(bounds, visit) || (access.writes && buffers_[0].any_of(bounds, visit)))
    ++tally_.dropped;
}

LocalMemory::Buffer LocalMemory::hold(Access access) {
  compare_with_buffers(access);
  const Bounds bounds = access.shape.bounds();
  const bool writes = access.writes;
  watch.add(bounds);
  return {buffers_[writes ? 1 : 0].insert(bounds, std::move(access)), writes};
}

void LocalMemory::let_go(const Buffer& buffer, const Event& end) {
  Access access = std::move(IntervalIndex<Access>::at(buffer.position));
  buffers_[buffer.writes ? 1 : 0].erase(buffer.position);
  watch.remove(access.shape.bounds());
  access.end = end;
  remember(std::move(access));
}

/// Other ranks can reach only windows. Other memory may soon be used for something else.
void LocalMemory::remember(Access access) {
  const Region* region = region_at(access.shape.bounds());
  if (region == nullptr) return;
  if (timeline_.unsure() || access.unsure) {
    ++tally_.unchecked;
    return;
  }
  access.window = region->window;
  access.after_unseen = after_unseen_;
  history.add(std::move(access));
}

void LocalMemory::touch(Access access) {
  compare_with_buffers(access);
  remember(std::move(access));
}

LocalMemory::Site& LocalMemory::site_of(const Touch& touch) {
  if (sites_.size() == kMaxStacks) sites_.clear();
  const auto [entry, is_new] = sites_.try_emplace(touch.frames);
  if (!is_new) return entry->second;
  if (is_mpis_own(touch.frames)) return entry->second = {StackId::none, true, LoadUse::other, false};
  // An instrumented access follows the call that has announced it.
  const std::uintptr_t instruction = touch.frames[0] - (watch.is_instrumented() ? 0 : 1);
  const Stack stack(touch.frames.begin(), std::ranges::find(touch.frames, 0));
  // An interpreter's code says nothing about the program's.
  static const bool interpreted = loaded_function<int()>("Py_IsInitialized") != nullptr;
  const LoadUse use = interpreted ? LoadUse::returned : use_of_load(instruction);
  return entry->second = {number_of(stack), false, use, is_copying(instruction)};
}

bool LocalMemory::is_polling(const Touch& touch, Site& site, bool beside_sync) const {
  if (touch.writes || touch.width > kFlagBytes) return false;
  // A loop that issues operations between its loads is rather at work.
  const bool waits = std::exchange(site.operations, tally_.operations) == tally_.operations && touch.repeats;
  if (site.use == LoadUse::tested_in_loop) return touch.width != 0;
  if (touch.bytes.bytes() != touch.width) return waits && site.use != LoadUse::other;  // It sweeps an array.
  return site.use == LoadUse::other ? beside_sync && waits : beside_sync || waits;
}

std::optional<Access> LocalMemory::access_of(const Touch& touch, const Stretch& stretch) {
  const auto exists = [](const Access& /*pending*/) { return true; };
  const bool in_window = region_at(touch.bytes) != nullptr;
  if (!in_window && !buffers_[0].any_of(touch.bytes, exists) && !buffers_[1].any_of(touch.bytes, exists))
    return std::nullopt;
  Site& site = site_of(touch);
  if (site.mpis_own) return std::nullopt;
  ++tally_.loads_and_stores;
  Access access;
  access.call = FixedText<32>::of(touch.writes ? "store" : "load");
  access.site = site.id;
  access.role = Role::program;
  access.writes = touch.writes;
  // Where a loop tests just one word, its first test may be the last.
  access.repeats =
      touch.repeats || (site.use == LoadUse::tested_in_loop && touch.bytes.bytes() == touch.width);
  if (!touch.writes && touch.width > kFlagBytes && !site.copies) access.min_overlap = touch.width;
  access.polls = is_polling(touch, site, stretch.beside_sync);
  access.shape = Shape(touch.bytes);
  return access;
}

void LocalMemory::check(Access access, int strand, const Stretch& stretch) {
  Timeline::select(strand);
  access.begin = timeline_.begin();
  access.end = stretch.ends_at ? *stretch.ends_at : timeline_.end();
  const bool polls = access.polls;
  const Bounds bytes = access.shape.bounds();
  touch(std::move(access));
  if (polls && region_at(bytes) != nullptr)
    board_.acquire({signal_slot(board_, rank_, bytes), {rank_, Board::wide_signal}});
}

void LocalMemory::drain(const Stretch& stretch) {
  const bool unseen = touch_log.take_unseen();
  if (unseen && !watch.is_instrumented()) ++tally_.unwatched;
  touch_log.take(touches_);
  if ((unseen || tally_.unfollowed[Tally::threads] != 0) && regions_.size() != 0) {
    const std::uint64_t before = timeline_.version();
    board_.acquire({{rank_, Board::any_signal}});
    after_unseen_ |= timeline_.version() != before;
  }
  const int strand = Timeline::selected();
  // A later turn of a loop may follow a poll that the first turn came before.
  std::vector<std::pair<Access, int>> after_polls;
  for (const Touch& one : touches_) {
    std::optional<Access> access = access_of(one, stretch);
    if (access && one.recurs && !access->polls) {
      after_polls.emplace_back(std::move(*access), one.strand);
    } else if (access) {
      check(std::move(*access), one.strand, stretch);
    }
  }
  for (auto& [access, its_strand] : after_polls) check(std::move(access), its_strand, stretch);
  Timeline::select(strand);
}

}  // namespace transom::races
