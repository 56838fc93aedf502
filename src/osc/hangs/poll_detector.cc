#include "osc/hangs/poll_detector.h"

#include "osc/hangs/digest.h"
#include "telemetry/counters.h"

namespace transom::osc {
namespace {

constexpr int kProbesPerWarning = 8;
constexpr int kSamplesPerProbe = 8;
/// A loop that makes fewer calls in a probe's time, or in this, is taken to do other work.
constexpr Duration kShortestProbe = std::chrono::milliseconds(250);

}  // namespace

PollDetector::~PollDetector() { counters.set_probing(false); }

void PollDetector::end_probe(bool succeeded) {
  if (succeeded && stays_on_) return;
  counters.set_probing(false);
  if (succeeded) return;
  samples_ = 0;
  loop_.reset();
  stays_on_ = false;
}

void PollDetector::note(const Read& read) {
  const std::lock_guard lock(mutex_);
  if (!counters.probing()) return;
  // A loop of reads may have MPI_Win_sync in it.
  if (samples_ != 0 && read.by_sync && !probed_.by_sync) return;
  if (samples_ == 0 || (probed_.by_sync && !read.by_sync)) probed_ = read, samples_ = 0;
  if (read != probed_) return end_probe(false);
  samples_ = std::min(samples_ + 1, kSamplesPerProbe);
  if (samples_ == kSamplesPerProbe) end_probe(true);
}

void PollDetector::note_other_operation() {
  const std::lock_guard lock(mutex_);
  end_probe(false);
}

void PollDetector::tick(Duration now) {
  const std::lock_guard lock(mutex_);
  const Duration period = warn_after_ / kProbesPerWarning;
  const bool unfinished = samples_ != kSamplesPerProbe && counters.probing();
  if (now - probe_start_ < (unfinished ? std::max(period, kShortestProbe) : period)) return;
  if (samples_ != kSamplesPerProbe) {
    end_probe(false);
  } else {
    if (loop_ != probed_) {
      loop_ = probed_;
      digest_.reset();
      loop_start_ = probe_start_;
      next_warning_ = warn_after_;
    } else if (!std::exchange(examining_, true)) {
      reporter_.investigate([this, read = probed_, now] { return examine(read, now); });
    }
    stays_on_ = now - loop_start_ >= warn_after_ / 2;
  }
  probe_start_ = now;
  samples_ = 0;
  counters.set_probing(true);
}

std::optional<Stall> PollDetector::examine(const Read& read, Duration now) {
  LocationQuery query{.window = read.window, .offset = read.offset, .bytes = read.bytes};
  std::optional<LocationReply> reply = read.by_sync ? std::nullopt : client_.ask(read.owner, query);
  const std::optional<std::uint64_t> digest = read.by_sync ? digest_of(read.offset, read.bytes)
                                              : reply      ? std::optional(reply->digest)
                                                           : std::nullopt;
  Duration waited{};
  {
    const std::lock_guard lock(mutex_);
    examining_ = false;
    if (loop_ != read) return std::nullopt;
    // A word on a rank that is stopped can still be read, through shared memory or by its NIC.
    if (digest ? std::exchange(digest_, digest).value_or(*digest) != *digest : read.by_sync) {
      loop_start_ = now;
      next_warning_ = warn_after_;
    }
    waited = now - loop_start_;
    if (waited < next_warning_) return std::nullopt;
    next_warning_ = 2 * waited;
  }
  // Of all ranks that poll the word, one reports.
  query.window = Handle::none;
  query.topic = hash(bytes_of(std::array{static_cast<std::int64_t>(read.window), read.offset}));
  query.waited_ns = std::chrono::nanoseconds(waited).count();
  if (reply = client_.ask(read.owner, query); reply && !reply->granted) return std::nullopt;

  Stall stall{.fields{}, .hint{}, .stack = read.stack, .waited = waited};
  if (read.owner != client_.own_rank()) stall.fields.add("peer", stall.peer = read.owner);
  stall.fields.add("status", "polling");
  if (!read.by_sync) stall.fields.add("offset", read.offset).add("bytes", read.bytes);
  stall.fields.add("waited_s", in_seconds(waited)).add("call", read.call);
  if (!read.by_sync) {
    stall.hint = concat("this rank keeps reading one word of rank ", read.owner, ", which does not change");
  } else if (read.bytes <= 2 * kDigestedEnd) {
    stall.hint = concat("this rank loops on ", read.call, ", and what it can see there does not change");
  } else {
    stall.hint = concat("this rank loops on MPI_Win_sync, and the ", kDigestedEnd / kMiB,
                        " MiB at each end of its window do not change");
  }
  return stall;
}

}  // namespace transom::osc
