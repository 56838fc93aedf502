#include "osc/hangs/location_server.h"

#include <algorithm>

#include "osc/handlers/proxy_access.h"
#include "progress/thread.h"
#include "telemetry/trace.h"

namespace transom::osc {
namespace {

/// How long a place or a loop of tests is taken to last. However many ranks ask, few looks are made.
constexpr Duration kFresh = std::chrono::milliseconds(250);

}  // namespace

LocationServer::LocationServer(Runtime& runtime) : runtime_(runtime) { prepare_locator(); }

void LocationServer::on_message(progress::Peer& from, Bytes message) {
  if (message.size() == sizeof(LocationQuery)) return on_query(&from, load<LocationQuery>(message.data()));
  if (message.size() == sizeof(LocationReply)) reply({nullptr, load<LocationReply>(message.data())});
}

const OpenWait* LocationServer::current_wait() const {
  const Time since = Clock::now() - kFresh;
  const auto found = std::ranges::find_if(waits, [&](const OpenWait& wait) { return wait.seen > since; });
  return found != waits.end() ? &*found : nullptr;
}

void LocationServer::on_query(progress::Peer* asker, const LocationQuery& query) {
  TRANSOM_ASSERT(engine_locked());
  LocationReply answer{.inbox = query.inbox, .asked = query.asked, .call{}, .site{}};
  if (const OpenWait* wait = current_wait()) answer.awaited = wait->awaited, answer.barrier = wait->barrier;
  for (const OpenWait& wait : waits) answer.collective = std::max(answer.collective, wait.collective);
  answer.granted = query.topic != 0 && grant(asker, query);
  answer.digest = digest(query);
  if (query.wants_place && Clock::now() - looked_ < kFresh) {
    answer.call = decltype(answer.call)::of(place_.call);
    answer.site = decltype(answer.site)::of(place_.site);
  } else if (query.wants_place && (!askers_.empty() || worker.post([this] { look(); }))) {
    askers_.push_back({asker, answer});
    answer.looking = true;
  }
  reply({asker, answer});
}

/// A report is repeated when its wait has doubled, by the rank that has made the first.
bool LocationServer::grant(const progress::Peer* asker, const LocationQuery& query) {
  constexpr std::size_t kMaxTopics = 256;
  const Time now = Clock::now();
  const Duration waited = std::chrono::nanoseconds(query.waited_ns);
  if (const auto last = claims_.find(query.topic); last != claims_.end()) {
    if (now - last->second.time < (last->second.peer == asker ? waited / 3 : waited)) return false;
  } else if (claims_.size() == kMaxTopics) {
    claims_.clear();
  }
  claims_[query.topic] = {now, asker};
  return true;
}

/// Zero if the word cannot be read.
std::uint64_t LocationServer::digest(const LocationQuery& query) const {
  const Exposure* exposure = runtime_.tables().exposure_of(query.window);
  if (exposure == nullptr || query.bytes > LocationQuery::kMaxWordBytes || !exposure->gpu_regions.empty() ||
      !exposure->holds(Run{.offset = query.offset, .length = query.bytes, .stride = 0, .count = 1})) {
    return 0;
  }
  const std::byte* memory = pointer_to(exposure->base + query.offset);
  std::uint64_t value = 0;
  by_proxy([&] { value = hash(Bytes(memory, query.bytes)); });
  return value;
}

void LocationServer::reply(Asker asker) {
  if (asker.peer != nullptr) return runtime_.streams().send_message(*asker.peer, bytes_of(asker.reply));
  Inbox* inbox = inboxes.find(asker.reply.inbox);
  if (inbox == nullptr) return;
  const auto [known, is_first] = inbox->emplace(asker.reply.asked, asker.reply);
  if (!is_first && known->second.looking) known->second = asker.reply;  // The two may overtake each other.
}

/// A thread that waits in Transom has left its stack, so it need not be touched.
void LocationServer::look() {
  Lock lock = runtime_.engine().lock();
  const OpenWait* waiting = current_wait();
  const OpenWait wait = waiting != nullptr ? *waiting : OpenWait{};
  lock.unlock();
  Place place;
  std::ignore = capture_error([&] {
    place = wait.call != nullptr ? locate(wait.stack) : locate(thread_, runtime_.threads_call_mpi());
    if (place.call.empty() && wait.call != nullptr) place.call = wait.call;
    trace::recorder.add_place(StackId::none, place);
  });
  if (progress::ProgressThread::are_halted()) return;
  lock.lock();
  for (Asker asker : std::exchange(askers_, {})) {
    asker.reply.call = decltype(asker.reply.call)::of(place.call);
    asker.reply.site = decltype(asker.reply.site)::of(place.site);
    reply(asker);
  }
  place_ = std::move(place);
  looked_ = Clock::now();
  runtime_.streams().resume_receiver();
}

/// They are written again before newer events can have replaced them.
void LocationServer::trace_sites() {
  const auto are_old = [this] {
    return trace::recorder.rare_events() - traced_at_ > trace::recorder.rare_capacity() / 2;
  };
  if (!trace::recorder.on() || (traced_ == stack_count() && !are_old())) return;
  worker.post([this, are_old] {
    const bool anew = are_old();
    if (anew) traced_ = 0;
    std::vector<StackId> stacks;
    for (const std::uint32_t last = stack_count(); traced_ < last;) stacks.push_back(StackId{++traced_});
    const std::vector<Place> places = locate(stacks);
    for (std::size_t i = 0; i < stacks.size(); ++i) trace::recorder.add_place(stacks[i], places[i]);
    if (anew) traced_at_ = trace::recorder.rare_events();
  });
}

}  // namespace transom::osc
