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
  TRANSOM_ASSERT(engine_locked());
  // Some thread polls at least every few milliseconds, unless all are stopped.
  const Duration gap = now - std::exchange(last_tick_, now);
  const Duration elapsed = gap > 2 * period_ + 100ms ? period_ : gap;
  awake_ += elapsed;
  trace::recorder.note_alive();
  if (const std::uint32_t received = signals_received.load(std::memory_order_relaxed); received != looks_) {
    looks_ = received;
    report_status();
  }
  streams_.tick_receiver();
  const std::lock_guard lock(deaths_mutex_);
  bool endpoint_at_risk = false;
  for (const auto& peer : streams_.peers()) {
    peer->liveness.told = false;
    peer->liveness.ended |= peer->known && deaths_.contains({peer->proc.job, peer->proc.world_rank});
    if (peer->failure && !peer->lost()) await_transfers(*peer, elapsed);
    if (!peer->known || peer->failure) continue;
    examine(*peer, elapsed);
    endpoint_at_risk |=
        peer->liveness.unresponsive() && (peer->endpoints_lent != 0 || !peer->transfers.empty());
  }
  Network* network = streams_.network();
  if (network == nullptr) return;
  if (endpoint_at_risk || network->rma_endpoints().retiring()) watch_inbound_peers();
  if (fabric::Domain& domain = network->domain(); domain.monitor() == fabric::Monitor::userfaultfd) {
    streams_.defer([&domain](Lock& held) {
      const Unlocked unlocked(held);
      domain.trim_cache();
    });
  }
}

/// A failure is reported once the peer's transfers have ended. On the shared RMA endpoint only the provider
/// ends them.
void Watchdog::await_transfers(Peer& peer, Duration elapsed) {
  const Duration limit = std::min(kLongestTransferWait, settings_.peer_timeout.value_or(Duration::max()));
  if (!peer.transfers.front().rma->shared() || (peer.liveness.since_failure += elapsed) < limit) return;
  streams_.network()->abandon_transfers(peer);
  streams_.note_change();
}

/// An RMA endpoint closes only once each inbound peer has left it or failed. If the second silent peer were
/// suspected only when the first has timed out, the timeout would take twice as long.
void Watchdog::watch_inbound_peers() {
  const bool retiring = streams_.network()->rma_endpoints().retiring();
  for (const auto& peer : streams_.peers()) {
    if (peer->endpoints_lent == 0 || peer->failure) continue;
    Liveness& liveness = peer->liveness;
    liveness.suspected = true;
    if (!retiring || liveness.silent < std::max(settings_.warn_after, liveness.next_warning)) continue;
    liveness.next_warning = 2 * liveness.silent;
    Fields fields = peer->fields().add("status", "no_reply").add("waited_s", in_seconds(liveness.silent));
    log(LogLevel::warn, "stall",
        fields.add("hint",
                   "an endpoint must be closed against a failed rank, and this one has yet to leave it"));
  }
}

void Watchdog::examine(Peer& peer, Duration elapsed) {
  if (peer.liveness.ended) {
    return streams_.give_up(peer, Errc::transport, "ended", {},
                            concat("the launcher says that rank ", peer.proc.world_rank, " has died"));
  }
  check_transport(peer, elapsed);
  if (!peer.failure) check_silence(peer, elapsed);
}

/// A provider pushes back alike when it is congested, when it is connecting, and when the peer has died.
void Watchdog::check_refusal(Peer& peer) {
  Liveness& liveness = peer.liveness;
  if (streams_.network() == nullptr || peer.local_peer != nullptr || liveness.frames_refused < kProbeAfter)
    return liveness.probe.reset();
  const Network& network = *streams_.network();
  bool lost = false;
  std::string limit;
  if (network.traits().software && liveness.pushed_back) {
    if (!liveness.probe) liveness.probe = std::make_unique<fabric::Probe>(peer.name);
    const int verdict = liveness.probe->verdict();
    limit = fabric::limit_behind(verdict);
    lost = verdict == ECONNREFUSED;
  } else {
    lost = network.traits().refusal_means_loss && liveness.pushed_back && peer.pieces_in_flight == 0 &&
           !network.congested() && std::min(liveness.frames_refused, liveness.silent) > kBrokenAfter;
    // A passing shortage does no harm, but the peer must not time out for it.
    if (liveness.frames_refused > settings_.peer_timeout.value_or(Duration::max()) / 2)
      limit = network.shortage(peer);
  }
  if (!limit.empty()) {
    return streams_.on_failure(
        peer,
        Error(Errc::setup, limit, Fields().add("target", peer.proc.world_rank).add(streams_.way_to(peer))));
  }
  // A peer that was never connected may only be out of reach by this device.
  if (!lost || !liveness.connected) return;
  streams_.give_up(peer, Errc::transport, "connection_lost", liveness.frames_refused,
                   concat("rank ", peer.proc.world_rank, " has died or its connection broke"));
}

void Watchdog::check_transport(Peer& peer, Duration elapsed) {
  Liveness& liveness = peer.liveness;
  const int rank = peer.proc.world_rank;
  const Duration limit = settings_.peer_timeout.value_or(Duration::max());
  const bool tcp =
      peer.local_peer == nullptr && streams_.network() != nullptr && streams_.network()->traits().software;

  lasting(liveness.frames_refused, !peer.backlog.empty() && peer.sends_in_flight == 0, elapsed);
  check_refusal(peer);
  if (peer.failure) return;
  // Writes that nobody waits for would hold their buffers for good.
  if (liveness.transfers_stuck != Duration{}) streams_.want_transfers(peer, peer.transfers_submitted());
  if (peer.failure) return;
  lasting(liveness.transfers_stuck, !peer.transfers.empty(), elapsed);
  const bool awaits_gpu = !peer.transfers.empty() && peer.transfers.front().awaits_own_gpu();
  if (awaits_gpu && liveness.transfers_stuck > settings_.gpu_timeout.value_or(Duration::max())) {
    return streams_.give_up(peer, Errc::gpu, "gpu_timeout", liveness.transfers_stuck,
                            "this rank's GPU has not taken in the data of a get; see TRANSOM_GPU_TIMEOUT");
  }
  const Duration refused =
      std::max(liveness.frames_refused, awaits_gpu ? Duration{} : liveness.transfers_stuck);
  if (refused > limit && liveness.silent < refused / 2) {
    return streams_.give_up(peer, Errc::transport, "stuck", refused,
                            concat("rank ", rank, " is heard from, but the provider moves nothing to it"));
  }

  const bool stuck = std::exchange(liveness.executed, peer.executed) == peer.executed && peer.resume_at == 0;
  lasting(liveness.frame_missing, stuck && liveness.announced > peer.executed, elapsed);
  if (liveness.frame_missing > (tcp ? std::min(kLostAfter, limit) : limit) &&
      liveness.silent < liveness.frame_missing / 2) {
    streams_.give_up(peer, Errc::transport, "frame_lost", liveness.frame_missing,
                     concat("a message from rank ", rank, " was lost, though later ones have come"));
  }
}

void Watchdog::check_silence(Peer& peer, Duration elapsed) {
  Liveness& liveness = peer.liveness;
  const int rank = peer.proc.world_rank;
  liveness.busy = std::exchange(liveness.heard, false);
  if (liveness.busy) liveness.suspected = false;
  if (lasting(liveness.silent, !liveness.busy && (liveness.suspected || owes_answer(peer)), elapsed) <
      patience()) {
    liveness.next_ping = liveness.next_warning = {};
    return;
  }
  if (peer.local_peer != nullptr && !peer.local_peer->alive()) {
    return streams_.note_death(peer, liveness.silent);
  }
  // The first tick counts in full, though the silence began within it.
  if (settings_.peer_timeout && liveness.silent - period_ >= *settings_.peer_timeout) {
    return streams_.give_up(peer, Errc::timeout, "no_reply", liveness.silent,
                            concat("rank ", rank, " is stopped or cut off; see TRANSOM_PEER_TIMEOUT"));
  }
  if (liveness.silent < liveness.next_ping || !peer.backlog.empty()) return;
  streams_.send_control(peer, {ControlMessage::Kind::ping}, {});
  liveness.suspected = true;
  // Ever more seldom, since the pings pile up at a peer that is stopped.
  liveness.next_ping = liveness.silent + std::max(patience(), liveness.silent / 8);
}

void Watchdog::report_status() const {
  RankList owing;
  RankList silent;
  RankList failed;
  for (const auto& peer : streams_.peers()) {
    if (peer->failure) {
      failed.add(peer->proc.world_rank);
    } else if (peer->liveness.unresponsive()) {
      silent.add(peer->proc.world_rank);
    } else if (owes_answer(*peer)) {
      owing.add(peer->proc.world_rank);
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
