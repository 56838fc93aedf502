#include "osc/context/comm_context.h"

#include <algorithm>
#include <bit>
#include <map>

#include "mr/gpu/detector.h"
#include "osc/context/provider_agreement.h"
#include "telemetry/statistics.h"

namespace transom::osc {
namespace {

/// Its size and its first two fields are the same in every version.
struct Introduction {
  Errc status;
  std::uint32_t wire_version;
  progress::ProcInfo proc;
  bool provider_atomics;
  bool shared_memory;
  bool provider_named;
  bool stats;
  std::uint32_t given;  ///< As in Settings.
  bool gathers_parts;
  bool provider_locks;
  bool beyond_lock_all_limit;
  std::byte unused;
  std::uint32_t serial;  ///< Tells apart communicators with the same processes.
};
static_assert(sizeof(Introduction) == 128);

struct Need {
  Errc status;
  bool provider;  ///< Some rank is no local peer of this one.
  bool has_network;
  bool first_on_node;
  fabric::Interfaces interfaces;
};

struct Position {
  Errc status;
  bool first_on_node;
};

struct Connection {
  Errc status;
  FixedText<31> provider;
  mr::KeyRules keys;
  std::uint32_t atomics;  ///< ProviderAtomics::elements.
  std::uint32_t name_bytes;
};

/// So many other nodes' addresses are enough to choose an interface by.
constexpr std::size_t kSampledNodes = 256;

constexpr const char* kRemedy =
    "; to reach other hosts, a variable needs mpirun -x NAME under Open MPI, mpiexec -genv under Hydra, or "
    "srun --export";

/// Some launchers do not pass the environment on, and a timeout or a trace on one host alone is easily
/// missed.
class MissingSettings {
 public:
  void note(const Introduction& one) {
    for (std::uint32_t bits = one.given & ~any_has_; bits != 0; bits &= bits - 1)
      with_[std::countr_zero(bits)] = one.proc.world_rank;
    for (std::uint32_t bits = ~one.given & ~any_lacks_; bits != 0; bits &= bits - 1)
      without_[std::countr_zero(bits)] = one.proc;
    any_has_ |= one.given;
    any_lacks_ |= ~one.given;
  }

  void report(Runtime& runtime) const {
    const std::uint32_t missing = any_has_ & any_lacks_;
    const std::uint32_t news = missing & ~runtime.settings_missed.fetch_or(missing);
    for (std::size_t row = 0; row < setting_table().size(); ++row) {
      if ((news >> row & 1) == 0) continue;
      log(LogLevel::warn, "setup",
          without_[row].fields().add("hint",
                                     concat(setting_table()[row].variable(), " is set for rank ", with_[row],
                                            " but not for rank ", without_[row].world_rank, kRemedy)));
    }
  }

 private:
  std::uint32_t any_has_ = 0;
  std::uint32_t any_lacks_ = 0;
  // By row, the first such rank.
  std::array<int, 32> with_{};
  std::array<progress::ProcInfo, 32> without_{};
};

/// Finds the first rank whose terms differ from rank 0's. All ranks see the same records, so all throw alike.
template <class Terms>
class Agreement {
 public:
  void note(const progress::ProcInfo& proc, const Terms& terms) {
    if (parties_.empty() || (parties_.size() == 1 && terms != parties_.front().second))
      parties_.emplace_back(proc, terms);
  }

  void require() const {
    if (parties_.size() == 1) return;
    const auto describe = [](const auto& party) {
      return concat("rank ", party.first.world_rank, " on ", party.first.host.view(), " has ",
                    party.second.text());
    };
    fail(Errc::setup, describe(parties_.front()), ", but ", describe(parties_.back()), kRemedy);
  }

 private:
  std::vector<std::pair<progress::ProcInfo, Terms>> parties_;
};

struct GeneralTerms {
  bool operator==(const GeneralTerms&) const = default;
  [[nodiscard]] std::string text() const {
    return concat("wire version ", wire_version, provider_locks ? ", TRANSOM_LOCKS=provider" : "",
                  provider_atomics ? ", TRANSOM_ATOMICS=provider" : ", accumulates by the CPU",
                  shared_memory ? ", TRANSOM_SHARED_MEMORY=on" : ", TRANSOM_SHARED_MEMORY=off");
  }

  std::uint32_t wire_version;
  bool provider_atomics;
  bool provider_locks;
  bool shared_memory;
};

struct ProviderTerms {
  bool operator==(const ProviderTerms&) const = default;
  [[nodiscard]] std::string text() const {
    return concat("provider ", provider, " with ", int{keys.bytes}, "-byte ", mr::name_of(keys.kind),
                  " keys and ", keys.virtual_addresses ? "virtual addresses" : "offsets",
                  atomics != 0 ? concat(", with fi_atomic for the types ", Hex{atomics}) : "");
  }

  std::string provider;
  mr::KeyRules keys;
  std::uint32_t atomics;
};

}  // namespace

CommContext::CommContext(Runtime& runtime, const Communicator& communicator)
    : runtime_(runtime), rank_(communicator.rank()) {
  const bool provider_asked_for = exchange_procs(communicator);
  const std::vector<mr::Gpu*> gpus = mr::GpuDetector::gpus();
  fabric::Locality locality{{},
                            describe_local_ranks(),
                            !gpus.empty(),
                            gpus.size() == 1 ? gpus.front()->pci_address() : std::nullopt,
                            runtime_.world_size()};
  const Survey survey = exchange_needs(communicator, locality);
  plan_barrier(communicator, survey);
  // Among a node's ranks, a lock of each is a matter of shared memory, unless each must be asked for its
  // part.
  has_global_lock_ &= spans_nodes_ || !gathers_parts_;
  if (spans_nodes_ || provider_asked_for) {
    exchange_addresses(communicator, survey.all_have_networks
                                         ? nullptr
                                         : agree_on_provider(runtime_, communicator, procs_, locality));
  }
  runtime_.engine().place_threads(locality.local_ranks);
}

void CommContext::refuse(const Communicator& communicator, const std::unique_ptr<Error>& failure) {
  communicator.scan(Introduction{}, failure, [](int /*rank*/, const Introduction& /*one*/) {});
}

/// True if a rank has asked for the provider by name. It is then opened even if it will carry nothing,
/// so that a wrong name shows in a trial on one node.
bool CommContext::exchange_procs(const Communicator& communicator) {
  const Settings& settings = runtime_.settings();
  const progress::ProcInfo& own = runtime_.engine().node().proc();
  static std::atomic<std::uint32_t> contexts_made{0};
  const Introduction mine{Errc::none,
                          progress::kWireVersion,
                          own,
                          settings.atomics == AtomicsChoice::provider,
                          settings.shared_memory,
                          !settings.provider.empty(),
                          settings.stats,
                          settings.given,
                          communicator.size() <= settings.gather_limit,
                          settings.locks == LocksChoice::provider,
                          communicator.size() > settings.lock_all_limit,
                          {},
                          ++contexts_made};
  Agreement<GeneralTerms> agreement;
  MissingSettings missing;
  bool stats = false;
  bool provider_asked_for = false;
  gathers_parts_ = has_global_lock_ = true;
  communicator.scan(mine, nullptr, [&](int rank, const Introduction& one) {
    agreement.note(one.proc, {one.wire_version, one.provider_atomics, one.provider_locks, one.shared_memory});
    missing.note(one);
    fingerprint_ =
        hash(bytes_of(std::array{fingerprint_ + one.serial, static_cast<std::uint64_t>(one.proc.id)}));
    stats |= one.stats;
    provider_asked_for |= one.provider_named || one.provider_atomics;
    gathers_parts_ &= one.gathers_parts;
    has_global_lock_ &= one.beyond_lock_all_limit;
    if (rank == rank_) slot_ = local_ranks_.size();
    if (one.proc.host_id == own.host_id) local_ranks_.push_back(rank);
  });
  agreement.require();
  if (rank_ == 0) missing.report(runtime_);
  if (stats) statistics().enable();  // The summary needs all ranks.

  proc_table_ = RankTable(communicator, bytes_of(own), table_keeper());
  procs_ = {reinterpret_cast<const progress::ProcInfo*>(proc_table_.row(0).data()),
            static_cast<std::size_t>(communicator.size())};
  return provider_asked_for;
}

std::optional<int> CommContext::table_keeper() const noexcept {
  return gathers_parts_ || !runtime_.settings().shared_memory ? std::nullopt : std::optional(first_on_node());
}

fabric::LocalRanks CommContext::describe_local_ranks() const {
  fabric::LocalRanks local_ranks;
  local_ranks.first_turn = procs_[first_on_node()].world_rank;
  local_ranks.own = slot_;
  for (const int rank : local_ranks_)
    local_ranks.bindings.push_back(fabric::binding_of(procs_[rank].arena.process));
  return local_ranks;
}

/// Also finds the locality's addresses.
CommContext::Survey CommContext::exchange_needs(const Communicator& communicator,
                                                fabric::Locality& locality) {
  progress::Node& node = runtime_.engine().node();
  Need mine{};
  const auto failure = capture_error([&] {
    mine.provider = slots() != procs_.size();
    bool may_get_mail = false;
    for (const int other : local_ranks_) {
      if (other == rank_) continue;
      (node.local_peer(procs_[other]) != nullptr ? has_local_peers_ : mine.provider) = true;
      may_get_mail |= node.may_share_memory(procs_[other]);
    }
    if (may_get_mail) runtime_.engine().serve_local_peers();
    static const fabric::Interfaces interfaces = fabric::own_interfaces();
    mine.interfaces = interfaces;
    mine.has_network = runtime_.engine().has_network();
    mine.first_on_node = slot_ == 0;
  });
  Survey survey;
  std::vector<fabric::Interfaces> elsewhere;
  communicator.scan(mine, failure, [&](int rank, const Need& need) {
    spans_nodes_ |= need.provider;
    survey.all_have_networks &= need.has_network;
    if (!need.first_on_node) return;
    if (rank == first_on_node()) {
      survey.node_index = survey.nodes;
    } else if (elsewhere.size() < kSampledNodes) {
      elsewhere.push_back(need.interfaces);
    }
    ++survey.nodes;
  });
  locality.addresses = fabric::rank_addresses(mine.interfaces, elsewhere);
  return survey;
}

void CommContext::plan_barrier(const Communicator& communicator, const Survey& survey) {
  // Within one node, a dissemination barrier of all ranks takes half the steps of a tree.
  if (survey.nodes == 1 || survey.nodes == size()) {
    barrier_plan_ = {{&rank_, 1}, 0, rank_, size(), std::identity()};
    return;
  }
  std::map<int, int> first_ranks;
  for (const int partner : BarrierPlan::partner_nodes(survey.node_index, survey.nodes)) first_ranks[partner];
  int node_index = 0;
  communicator.scan(Position{Errc::none, slot_ == 0}, nullptr, [&](int rank, Position position) {
    if (!position.first_on_node) return;
    if (const auto wanted = first_ranks.find(node_index++); wanted != first_ranks.end())
      wanted->second = rank;
  });
  barrier_plan_ = {local_ranks_, slot_, survey.node_index, survey.nodes,
                   [&](int node) { return first_ranks.at(node); }};
}

void CommContext::exchange_addresses(const Communicator& communicator,
                                     std::unique_ptr<progress::Network> opened) {
  Connection mine{};
  const auto failure = capture_error([&] {
    network_ = &runtime_.use_network(std::move(opened));
    mine.provider = decltype(mine.provider)::of(provider());
    mine.keys = network_->registry().rules();
    const ProviderAtomics* atomics = runtime_.provider_atomics();
    if (atomics != nullptr && runtime_.settings().atomics != AtomicsChoice::cpu)
      mine.atomics = atomics->elements();
    mine.name_bytes = network_->name().length;
  });
  Agreement<ProviderTerms> agreement;
  std::uint32_t longest = 0;
  communicator.scan(mine, failure, [&](int rank, const Connection& one) {
    agreement.note(procs_[rank], {std::string(one.provider.view()), one.keys, one.atomics});
    longest = std::max(longest, one.name_bytes);
  });
  agreement.require();
  names_ = RankTable(communicator, Bytes(network_->name().bytes).first(longest), table_keeper());
}

std::optional<std::size_t> CommContext::slot_of(int rank) const noexcept {
  const auto found = std::lower_bound(local_ranks_.begin(), local_ranks_.end(), rank);
  return found != local_ranks_.end() && *found == rank ? std::optional(found - local_ranks_.begin())
                                                       : std::nullopt;
}

const char* CommContext::provider() const noexcept {
  return network_ != nullptr ? network_->traits().provider.c_str() : "local";
}

progress::Peer& CommContext::connect(int rank) const {
  progress::Engine& engine = runtime_.engine();
  const progress::ProcInfo& proc = procs_[rank];
  const bool needs_name = network_ != nullptr && (runtime_.provider_atomics() != nullptr ||
                                                  engine.node().local_peer(proc) == nullptr);
  fabric::Name name;
  if (needs_name) {
    name.length = static_cast<std::uint32_t>(names_.row(rank).size());
    std::ranges::copy(names_.row(rank), name.bytes.begin());
  }
  const Lock lock = engine.lock();
  return engine.streams().connect(proc, name);
}

}  // namespace transom::osc
