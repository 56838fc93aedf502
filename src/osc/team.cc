#include "osc/team.h"

#include <algorithm>

#include "base/counters.h"

namespace transom::osc {
namespace {

/// Its size and its first two fields are the same in every version.
struct Introduction {
  Errc status;
  std::uint32_t wire_version;
  progress::Card card;
  bool provider_atomics;
  bool shared_memory;
  std::array<std::byte, 14> unused;
};
static_assert(sizeof(Introduction) == 128);

struct Need {
  Errc status;
  bool network;
};

struct Connection {
  Errc status;
  FixedText<31> provider;
  mr::KeyRules keys;
  std::uint32_t entry;
  std::uint64_t job;  ///< Zero if the address is not in the launcher's directory.
};

/// All ranks see the same records, so all throw alike.
template <class Record, class Describe>
void require_same(const std::vector<Record>& records, const std::vector<progress::Card>& cards,
                  const Describe& describe) {
  const std::string first = describe(records.front());
  for (std::size_t rank = 1; rank < records.size(); ++rank) {
    if (describe(records[rank]) == first) continue;
    fail(Errc::setup, "rank ", cards.front().world_rank, " on ", cards.front().host.view(), " has ", first,
         ", but rank ", cards[rank].world_rank, " on ", cards[rank].host.view(), " has ",
         describe(records[rank]));
  }
}

}  // namespace

Team::Team(Runtime& runtime, const Communicator& communicator)
    : runtime_(runtime), rank_(communicator.rank()) {
  exchange_cards(communicator);
  if (needs_network(communicator)) exchange_addresses(communicator);
}

void Team::exchange_cards(const Communicator& communicator) {
  const Settings& settings = runtime_.settings();
  const auto all = communicator.exchange(Introduction{Errc::none,
                                                      progress::kWireVersion,
                                                      runtime_.engine().node().card(),
                                                      settings.atomics == AtomicsChoice::provider,
                                                      settings.shared_memory,
                                                      {}},
                                         nullptr);
  for (const Introduction& one : all) cards_.push_back(one.card);
  require_same(all, cards_, [](const Introduction& one) {
    return "wire version " + std::to_string(one.wire_version) +
           (one.provider_atomics ? ", TRANSOM_ATOMICS=provider" : ", accumulates by the CPU") +
           (one.shared_memory ? ", TRANSOM_SHARED_MEMORY=on" : ", TRANSOM_SHARED_MEMORY=off");
  });
}

bool Team::needs_network(const Communicator& communicator) {
  const Settings& settings = runtime_.settings();
  // A provider that was asked for by name is opened even if it will carry nothing, so that a wrong
  // name shows in a trial on one node.
  bool needed = settings.atomics == AtomicsChoice::provider || !settings.provider.empty();
  const auto failure = attempt([&] {
    for (int other = 0; other < size(); ++other) {
      if (other == rank_) continue;
      (runtime_.engine().node().neighbour(cards_[other]) != nullptr ? has_neighbours_ : needed) = true;
    }
    const auto may_send = [&](const progress::Card& card) {
      return runtime_.engine().node().may_bypass(card);
    };
    if (std::any_of(cards_.begin(), cards_.end(), may_send)) runtime_.engine().serve_neighbours();
  });
  const auto all = communicator.exchange(Need{Errc::none, needed}, failure);
  return std::any_of(all.begin(), all.end(), [](Need need) { return need.network; });
}

void Team::exchange_addresses(const Communicator& communicator) {
  Connection mine{};
  const auto failure = attempt([&] {
    network_ = &runtime_.open_network();
    mine.provider = decltype(mine.provider)::of(provider());
    mine.keys = network_->registry().rules();
    if (!runtime_.publish_address()) return;
    mine.entry = runtime_.directory()->own_entry();
    mine.job = runtime_.directory()->job();
  });
  const auto all = communicator.exchange(mine, failure);
  require_same(all, cards_, [](const Connection& one) {
    return "provider " + std::string(one.provider.view()) + " with " + std::to_string(one.keys.bytes) +
           "-byte " + name_of(one.keys.kind) + " keys and " +
           (one.keys.virtual_addresses ? "virtual addresses" : "offsets");
  });

  if (mine.job != 0 &&
      std::all_of(all.begin(), all.end(), [&](const Connection& one) { return one.job == mine.job; })) {
    for (const Connection& one : all) entries_.push_back(one.entry);
  } else {
    names_.resize(all.size());
    communicator.allgather(&network_->endpoint().name(), names_.data(), sizeof(fabric::Name));
  }
}

std::string Team::provider() const {
  return network_ != nullptr ? network_->endpoint().traits().provider : "local";
}

progress::Peer& Team::connect(int rank) const {
  progress::Engine& engine = runtime_.engine();
  const progress::Card& card = cards_[rank];
  const bool needs_name = network_ != nullptr && (runtime_.provider_atomics() != nullptr ||
                                                  engine.node().neighbour(card) == nullptr);
  progress::Lock lock = engine.lock();
  progress::Peer* known = engine.streams().find(card.id);
  if (known != nullptr && known->known && (!needs_name || known->name.length != 0)) return *known;

  fabric::Name name;
  if (needs_name && rank == rank_) {
    name = network_->endpoint().name();
  } else if (needs_name && !names_.empty()) {
    name = names_[rank];
  } else if (needs_name) {
    lock.unlock();
    name = runtime_.directory()->look_up(entries_[rank]);
    counters.add(Counter::pmix_lookups);
    lock.lock();
  }
  return engine.streams().connect(card, name);
}

}  // namespace transom::osc
