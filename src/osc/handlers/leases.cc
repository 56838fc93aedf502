#include "osc/handlers/leases.h"

namespace transom::osc {
namespace {

/// Of one window. Each holds a key, of which a NIC has only so many, and stays pinned until its detach.
constexpr std::size_t kMaxKeptRegions = 64;
constexpr int kRespiteOperations = 256;

/// Releases the lock. Null if the provider has no key to give; the origin then falls back to frames.
std::shared_ptr<mr::Registration> register_for_lease(Lock& lock, progress::Streams& streams, Handle window,
                                                     const fabric::Memory& memory) {
  mr::Registry& registry = streams.network()->registry();
  std::shared_ptr<mr::Registration> registration;
  const Unlocked unlocked(lock);
  if (const auto failure =
          capture_error([&] { registration = registry.expose(memory, window, mr::KeyUse::lease); }))
    log(LogLevel::info, "key", Fields().add("hint", failure->what()));
  return registration;
}

mr::KeyDescriptor publish(const mr::Registration& registration) {
  registration.key().note(trace::KeyStep::published);
  return registration.key();
}

}  // namespace

void grant_lease(Tables& tables, progress::Streams& streams, const Sender& sender,
                 const LeaseRequest& request, LeaseKey wanted) {
  Exposure& exposure = *sender.exposure;
  const Bounds bounds = request.bounds;
  const progress::Network* network = streams.network();
  const std::optional<MemoryLocation> on_gpu = exposure.gpu_regions.find(bounds);
  const auto device = on_gpu ? on_gpu->device() : std::nullopt;
  const auto reply = [&streams, &peer = sender.peer, read = request.read](const Lease& lease) {
    store(append_data(streams, peer, read, sizeof lease), lease);
  };
  if (!exposure.attachments || bounds.begin >= bounds.end || !exposure.attachments->hold(bounds) ||
      (wanted != LeaseKey::none && network == nullptr) ||
      (on_gpu && !(device && wanted == LeaseKey::any && network->traits().device_memory))) {
    return reply({});
  }
  // The entry keeps the memory attached during its registration too.
  const Handle handle =
      exposure.leases->insert({&sender.peer, static_cast<int>(sender.selection.rank), bounds, {}});
  if (wanted == LeaseKey::none) return reply({handle, {}});
  streams.defer([=, &tables, &streams, window = sender.selection.window](Lock& lock) {
    auto registration =
        register_for_lease(lock, streams, window, {pointer_to(bounds.begin), bounds.bytes(), device});
    Exposure* lender = tables.exposure_of(window);
    Exposure::Leased* leased = lender != nullptr ? lender->leases->find(handle) : nullptr;
    if (leased == nullptr) return reply({});
    if (!registration) return lender->leases->erase(handle), reply({});
    leased->registration = std::move(registration);
    reply({handle, publish(*leased->registration)});
  });
}

bool grant_kept_lease(Tables& tables, progress::Streams& streams, const Sender& sender, Bounds bounds) {
  Exposure& exposure = *sender.exposure;
  KeptLeaseGrant grant{sender.selection.reply_to, {}, {}};
  const std::optional<Bounds> region = exposure.attachments && streams.network() != nullptr
                                           ? exposure.attachments->region_around(bounds)
                                           : std::nullopt;
  const auto kept = region ? exposure.kept_regions->find(region->begin) : exposure.kept_regions->end();
  if (kept != exposure.kept_regions->end()) {
    if (kept->second.registering) return false;
    if (const auto& registration = kept->second.registration) {
      const Handle handle = exposure.leases->insert(
          {&sender.peer, static_cast<int>(sender.selection.rank), *region, registration, grant.reply_to});
      grant = {grant.reply_to, *region, {handle, publish(*registration)}};
    }
  } else if (region && exposure.kept_regions->size() < kMaxKeptRegions &&
             !exposure.gpu_regions.find(*region)) {
    exposure.kept_regions->try_emplace(region->begin);
    streams.defer([&tables, &streams, window = sender.selection.window, all = *region](Lock& lock) {
      auto registration = register_for_lease(lock, streams, window, {pointer_to(all.begin), all.bytes()});
      if (Exposure* lender = tables.exposure_of(window))
        (*lender->kept_regions)[all.begin] = {false, std::move(registration)};
    });
    return false;
  }
  store(append_reply(streams, sender.peer, {Opcode::lease_kept}), grant);
  return true;
}

void recall_leases(progress::Streams& streams, Exposure& exposure, Handle window, Bounds region) {
  exposure.leases->for_each([&](Handle handle, const Exposure::Leased& lease) {
    if (lease.recall_to == Handle::none || lease.bounds.begin != region.begin || region.bytes() == 0) return;
    store(append_reply(streams, *lease.peer, {Opcode::recall_lease}),
          LeaseRecall{lease.recall_to, {window, handle}});
    streams.send(*lease.peer);
  });
}

void take_kept_lease(Tables& tables, progress::Streams& streams, const progress::Peer& from,
                     const KeptLeaseGrant& grant) {
  ReplyState** replies = tables.replies.find(grant.reply_to);
  if (replies == nullptr || (*replies)->peer != &from || !(*replies)->leases) return;
  KeptLeases& leases = *(*replies)->leases;
  leases.asking = false;
  leases.respite = kRespiteOperations;
  if (grant.lease.handle == Handle::none) return;
  const auto failure = capture_error([&] {
    const mr::KeyClaim claim{from.proc.world_rank, leases.window, mr::KeyUse::lease, grant.region.bytes()};
    leases.entries.push_back(
        {grant.region, streams.network()->registry().accept(grant.lease.key, claim), grant.lease.handle});
    leases.respite = 0;
  });
  if (failure) (*replies)->errors.keep(RequestId::none, failure->with(from.fields()));
}

void take_recall(Tables& tables, progress::Streams& streams, progress::Peer& from,
                 const LeaseRecall& recall) {
  ReplyState** replies = tables.replies.find(recall.reply_to);
  if (replies != nullptr && (*replies)->peer == &from && (*replies)->leases) {
    KeptLeases& leases = *(*replies)->leases;
    const auto entry = std::ranges::find(leases.entries, recall.end.lease, &KeptLeases::Entry::handle);
    if (entry != leases.entries.end()) {
      entry->recalled = true;
      leases.respite = 0;
      return end_recalled_leases(streams, from, leases);
    }
  }
  end_lease(streams, from, recall.end);
}

void end_lease(progress::Streams& streams, progress::Peer& peer, LeaseEnd end) {
  // The window may be gone when this runs, so it refers only to the stream.
  const auto send_end = [&streams, &peer, end] {
    store(append_reply(streams, peer, {Opcode::end_lease}), end);
    streams.send(peer);
  };
  if (peer.transfers.empty()) return send_end();
  auto& on_complete = peer.transfers.back().on_complete;
  on_complete = [send_end, earlier = std::move(on_complete)](const progress::Transfer& transfer) {
    if (earlier) earlier(transfer);
    send_end();
  };
  streams.want_transfers(peer, peer.transfers_submitted());
}

void end_recalled_leases(progress::Streams& streams, progress::Peer& peer, KeptLeases& leases) {
  std::erase_if(leases.entries, [&](const KeptLeases::Entry& entry) {
    if (!entry.recalled || entry.users != 0) return false;
    streams.network()->registry().note_closed(entry.key.descriptor());
    end_lease(streams, peer, {leases.window, entry.handle});
    return true;
  });
}

}  // namespace transom::osc
