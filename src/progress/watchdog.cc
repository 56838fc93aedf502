#include "progress/watchdog.h"

#include <algorithm>
#include <atomic>
#include <csignal>

#include "base/rank_list.h"
#include "telemetry/trace.h"

namespace transom::progress {
namespace {

using namespace std::chrono_literals;

/// A connection whose other end has died refuses every post, and nothing else says so.
constexpr Duration kProbeAfter = 1s;
/// Far longer than RxM takes to connect again to a peer that lives.
constexpr Duration kBrokenAfter = 5s;
/// Longer than a NIC retries before it fails an operation.
constexpr Duration kLongestTransferWait = 60s;
/// TCP keeps frames in order, so one that is missing for this long was lost with its connection.
constexpr Duration kLostAfter = 10s;

std::atomic<std::uint32_t> signals_received{0};

/// SIGURG, because a process that does not expect it ignores it. A program's own handler stays.
std::uint32_t listen_for_looks() {
  struct sigaction action {};
  if (::sigaction(SIGURG, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
    action.sa_handler = [](int) { signals_received.fetch_add(1, std::memory_order_relaxed); };
    action.sa_flags = SA_RESTART;
    ::sigaction(SIGURG, &action, nullptr);
  }
  return signals_received.load(std::memory_order_relaxed);
}

Duration period_for(const Settings& settings) {
  const Duration shortest = std::min({settings.warn_after, settings.peer_timeout.value_or(Duration::max()),
                                      settings.sync_timeout.value_or(Duration::max())});
  return std::clamp<Duration>(shortest / 16, 20ms, 125ms);
}

bool owes_answer(const Peer& peer) {
  return peer.acked < peer.ack_asked || !peer.backlog.empty() || !peer.transfers.empty();
}

/// Adds to `total` while the condition holds, and starts again when it does not.
Duration lasting(Duration& total, bool condition, Duration elapsed) {
  return total = condition ? total + elapsed : Duration{};
}

}  // namespace

Watchdog::Watchdog(const Settings& settings, Streams& streams)
    : settings_(settings), streams_(streams), period_(period_for(settings)), looks_(listen_for_looks()) {}

void Watchdog::note_death(std::uint32_t job, std::int32_t rank) {
  const std::lock_guard lock(deaths_mutex_);
  deaths_.emplace(job, rank);
}

void Watchdog::tick(Time now) {
  // Some thread polls at least every few milliseconds, unless all are stopped.
  const Duration gap = now - std::exchange(last_tick_, now);
  const Duration elapsed = gap > 2 * period_ + 100ms ? period_ : gap;
  awake_ += elapsed;
  trace::recorder.note_alive();
  if (const std::uint32_t received = signals_received.load(std::memory_order_relaxed); received != looks_) {
    looks_ = received;
    report_status();
  }
  const std::lock_guard lock(deaths_mutex_);
  bool lane_at_risk = false;
  for (const auto& peer : streams_.peers()) {
    peer->vitals.told = false;
    if (peer->failure && !peer->lost()) await_transfers(*peer, elapsed);
    if (!peer->known || peer->failure) continue;
    examine(*peer, elapsed);
    lane_at_risk |= peer->vitals.unresponsive() && (peer->lanes_lent != 0 || !peer->transfers.empty());
  }
  Network* network = streams_.network();
  if (network == nullptr) return;
  if (lane_at_risk || network->lanes().retiring()) watch_guests();
  network->domain().trim_cache();
}

/// A failure is reported once the peer's transfers have ended. On the shared lane only the provider ends
/// them.
void Watchdog::await_transfers(Peer& peer, Duration elapsed) {
  const Duration limit = std::min(kLongestTransferWait, settings_.peer_timeout.value_or(Duration::max()));
  if (!peer.transfers.front().lane->shared() || (peer.vitals.since_failure += elapsed) < limit) return;
  streams_.network()->abandon_transfers(peer);
  streams_.note_change();
}

/// A lane closes only once each guest has left it or failed. If the second silent one were suspected
/// only when the first has timed out, the timeout would take twice as long.
void Watchdog::watch_guests() {
  const bool retiring = streams_.network()->lanes().retiring();
  for (const auto& peer : streams_.peers()) {
    if (peer->lanes_lent == 0 || peer->failure) continue;
    Vitals& vitals = peer->vitals;
    vitals.suspected = true;
    if (!retiring || vitals.silent < std::max(settings_.warn_after, vitals.next_warning)) continue;
    vitals.next_warning = 2 * vitals.silent;
    Fields fields = peer->fields().add("status", "no_reply").add("waited_s", in_seconds(vitals.silent));
    log(LogLevel::warn, "stall",
        fields.add("hint",
                   "an endpoint must be closed against a failed rank, and this one has yet to leave it"));
  }
}

void Watchdog::examine(Peer& peer, Duration elapsed) {
  if (deaths_.contains({peer.card.job, peer.card.world_rank})) {
    return streams_.give_up(peer, Errc::transport, "ended", {},
                            concat("the launcher says that rank ", peer.card.world_rank, " has died"));
  }
  check_transport(peer, elapsed);
  if (!peer.failure) check_silence(peer, elapsed);
}

/// A provider pushes back alike when it is congested, when it is connecting, and when the peer has died.
void Watchdog::check_refusal(Peer& peer) {
  Vitals& vitals = peer.vitals;
  if (streams_.network() == nullptr || peer.neighbour != nullptr || vitals.frames_refused < kProbeAfter)
    return vitals.probe.reset();
  const Network& network = *streams_.network();
  bool lost = false;
  std::string limit;
  if (network.traits().software && vitals.pushed_back) {
    if (!vitals.probe) vitals.probe = std::make_unique<fabric::Probe>(peer.name);
    const int verdict = vitals.probe->verdict();
    limit = fabric::limit_behind(verdict);
    lost = verdict == ECONNREFUSED;
  } else {
    lost = network.traits().refusal_means_loss && vitals.pushed_back && peer.pieces_in_flight == 0 &&
           !network.congested() && std::min(vitals.frames_refused, vitals.silent) > kBrokenAfter;
    // A passing shortage does no harm, but the peer must not time out for it.
    if (vitals.frames_refused > settings_.peer_timeout.value_or(Duration::max()) / 2)
      limit = network.shortage(peer);
  }
  if (!limit.empty()) {
    return streams_.on_failure(
        peer,
        Error(Errc::setup, limit, Fields().add("target", peer.card.world_rank).add(streams_.way_to(peer))));
  }
  // One that was never connected may only be out of reach by this device.
  if (!lost || !vitals.connected) return;
  streams_.give_up(peer, Errc::transport, "connection_lost", vitals.frames_refused,
                   concat("rank ", peer.card.world_rank, " has died or its connection broke"));
}

void Watchdog::check_transport(Peer& peer, Duration elapsed) {
  Vitals& vitals = peer.vitals;
  const int rank = peer.card.world_rank;
  const Duration limit = settings_.peer_timeout.value_or(Duration::max());
  const bool tcp =
      peer.neighbour == nullptr && streams_.network() != nullptr && streams_.network()->traits().software;

  lasting(vitals.frames_refused, !peer.backlog.empty() && peer.sends_in_flight == 0, elapsed);
  check_refusal(peer);
  if (peer.failure) return;
  lasting(vitals.transfers_stuck, !peer.transfers.empty(), elapsed);
  const Duration refused = std::max(vitals.frames_refused, vitals.transfers_stuck);
  if (refused > limit && vitals.silent < refused / 2) {
    return streams_.give_up(peer, Errc::transport, "stuck", refused,
                            concat("rank ", rank, " is heard from, but the provider moves nothing to it"));
  }

  const bool stuck = std::exchange(vitals.executed, peer.executed) == peer.executed && peer.resume_at == 0;
  lasting(vitals.frame_missing, stuck && vitals.announced > peer.executed, elapsed);
  if (vitals.frame_missing > (tcp ? std::min(kLostAfter, limit) : limit) &&
      vitals.silent < vitals.frame_missing / 2) {
    streams_.give_up(peer, Errc::transport, "frame_lost", vitals.frame_missing,
                     concat("a message from rank ", rank, " was lost, though later ones have come"));
  }
}

void Watchdog::check_silence(Peer& peer, Duration elapsed) {
  Vitals& vitals = peer.vitals;
  const int rank = peer.card.world_rank;
  vitals.busy = std::exchange(vitals.heard, false);
  if (vitals.busy) vitals.suspected = false;
  if (lasting(vitals.silent, !vitals.busy && (vitals.suspected || owes_answer(peer)), elapsed) < patience()) {
    vitals.next_ping = vitals.next_warning = {};
    return;
  }
  if (peer.neighbour != nullptr && !peer.neighbour->alive()) {
    return streams_.note_death(peer, vitals.silent);
  }
  // The first tick counts in full, though the silence began within it.
  if (settings_.peer_timeout && vitals.silent - period_ >= *settings_.peer_timeout) {
    return streams_.give_up(peer, Errc::timeout, "no_reply", vitals.silent,
                            concat("rank ", rank, " is stopped or cut off; see TRANSOM_PEER_TIMEOUT"));
  }
  if (vitals.silent < vitals.next_ping || !peer.backlog.empty()) return;
  streams_.notify(peer, {Notice::Kind::ping}, {});
  vitals.suspected = true;
  // Ever more seldom, since the pings pile up at a peer that is stopped.
  vitals.next_ping = vitals.silent + std::max(patience(), vitals.silent / 8);
}

void Watchdog::report_status() const {
  RankList owing;
  RankList silent;
  RankList failed;
  for (const auto& peer : streams_.peers()) {
    if (peer->failure) {
      failed.add(peer->card.world_rank);
    } else if (peer->vitals.unresponsive()) {
      silent.add(peer->card.world_rank);
    } else if (owes_answer(*peer)) {
      owing.add(peer->card.world_rank);
    }
  }
  Fields fields;
  fields.add("contacted", streams_.peers().size())
      .add("owing", owing)
      .add("silent", silent)
      .add("failed", failed);
  log_always(LogLevel::info, "status",
             fields.add("hint", "a line follows for each wait in Transom, if there is any"));
}

}  // namespace transom::progress
