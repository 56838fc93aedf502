#include "races/model/history.h"

#include <utility>

namespace transom::races {
namespace {

/// These bound the time that one access costs.
constexpr int kMaxComparisons = 2048;
constexpr std::size_t kMaxSeries = 32;
constexpr std::size_t kMaxSuspects = 1024;

std::uint64_t series_of(const Access& access) noexcept {
  const Bounds& bounds = access.shape.bounds();
  const std::array<std::int64_t, 4> key{bounds.begin, bounds.end, access.begin.event.agent,
                                        static_cast<std::int64_t>(access.site) * 2 + (access.writes ? 1 : 0)};
  return hash(bytes_of(key));
}

/// True if whatever races with `older` races with `newer` too, since the agent has learnt nothing in between.
bool supersedes(const Access& newer, const Access& older) noexcept {
  Cause cause = older;
  cause.operation = newer.operation;
  cause.oldest_pending = newer.oldest_pending;
  cause.repeats |= newer.repeats;
  if (cause != newer || newer.shape != older.shape || newer.end.agent != older.end.agent ||
      newer.end.tick < older.end.tick) {
    return false;
  }
  const VectorClock& known = *newer.begin.known;
  for (int agent = 0; newer.begin.known != older.begin.known && agent + 1 < std::ssize(known); ++agent) {
    if (agent != newer.begin.event.agent && known[agent] != (*older.begin.known)[agent]) return false;
  }
  return true;
}

}  // namespace

void History::add(Access access) {
  compare(access);
  const std::uint64_t series = series_of(access);
  make_room_in_series(access, series);
  bytes_ += access.footprint();
  const auto entry = entries_.insert(entries_.end(), {std::move(access), series});
  entry->position =
      indices_[entry->access.writes ? 1 : 0].insert(entry->access.shape.bounds(), &entry->access);
  series_[series].push_back(entry);
  for (; bytes_ > max_bytes_; ++dropped_) erase(entries_.begin());
}

void History::compare(const Access& access) {
  int left = kMaxComparisons;
  const auto visit = [&](const Access* other) {
    if (const auto bytes = race_between(*other, access)) consider(*other, access, *bytes);
    return --left == 0;
  };
  const Bounds& bounds = access.shape.bounds();
  if (indices_[1].any_of(bounds, visit) || (access.writes && indices_[0].any_of(bounds, visit))) ++dropped_;
}

void History::consider(const Access& a, const Access& b, const Bounds& bytes) {
  if (!a.signals() && !b.signals()) return report_(a, b, bytes);
  const std::array key{a.begin.event.agent, static_cast<int>(a.site), b.begin.event.agent,
                       static_cast<int>(b.site)};
  if (suspects_.contains(key)) return;
  if (is_signalling(a, b, bytes) || is_signalling(b, a, bytes)) {
    ++signals_;
  } else if (suspects_.size() < kMaxSuspects) {
    suspects_.emplace(key, Suspect{a, b, bytes});
  } else {
    ++dropped_;
  }
}

/// MPI lets a target poll a word that others update. And whoever has read a write's value, by such a load or
/// by an atomic, knows that it is complete before its origin does.
bool History::is_signalling(const Access& write, const Access& other, const Bounds& bytes) const {
  if (!write.signals() || (write.atomic && other.atomic)) return false;
  const bool knows_of_write = other.begin.follows(write.begin.event);
  const auto any = [&](const auto& matches) {
    return indices_[0].any_of(bytes, matches) || indices_[1].any_of(bytes, matches);
  };
  if (other.polls) {
    // A lone load that comes after the call is more likely one that lacks a flush.
    const auto spins = [](const Access* load) { return load->polls && load->repeats; };
    if (!knows_of_write || other.after_unseen || spins(&other) || any(spins)) return true;
  }
  if (!knows_of_write) return false;
  const bool same_origin = other.begin.event.agent == write.begin.event.agent;
  if (!same_origin && other.after_unseen && other.writes && bytes.bytes() <= kFlagBytes) return true;
  return any([&](const Access* reader) {
    const bool is_write =
        reader->operation == write.operation && reader->begin.event.agent == write.begin.event.agent;
    const bool may_see = reader->polls || (reader->fetches && write.atomic && !is_write);
    // Only the last of a series is sure to be kept, so that one stands for the others.
    return may_see && !(reader->site == other.site && reader->begin.event.agent == other.begin.event.agent) &&
           (!same_origin || reader->precedes(other));
  });
}

void History::make_room_in_series(const Access& access, std::uint64_t series) {
  const auto found = series_.find(series);
  if (found == series_.end()) return;
  const std::vector<Entries::iterator>& earlier = found->second;
  if (supersedes(access, earlier.back()->access)) {
    erase(earlier.back());
  } else if (earlier.size() >= kMaxSeries) {
    erase(earlier[kMaxSeries / 2]);
    ++dropped_;
  }
}

void History::erase(Entries::iterator entry) {
  const auto series = series_.find(entry->series);
  std::erase(series->second, entry);
  if (series->second.empty()) series_.erase(series);
  indices_[entry->access.writes ? 1 : 0].erase(entry->position);
  bytes_ -= entry->access.footprint();
  entries_.erase(entry);
}

void History::settle(bool all, WindowId ended) {
  for (auto next = suspects_.begin(); next != suspects_.end();) {
    auto& [a, b, bytes, waited] = next->second;
    if (is_signalling(a, b, bytes) || is_signalling(b, a, bytes)) {
      ++signals_;
    } else if (all || waited || a.window == ended) {
      report_(a, b, bytes);
    } else {
      waited = true;
      ++next;
      continue;
    }
    next = suspects_.erase(next);
  }
}

void History::prune(const std::function<bool(const Access&)>& passed) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (passed(entry->access)) erase(entry);
  }
}

}  // namespace transom::races
