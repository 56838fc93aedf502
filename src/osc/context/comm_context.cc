#include "osc/context/comm_context.h"

#include <algorithm>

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
  std::array<std::byte, 7> unused;
};
static_assert(sizeof(Introduction) == 128);

struct Need {
  Errc status;
  bool provider;  ///< Some rank is no local peer of this one.
  bool has_network;
  fabric::Interfaces interfaces;
};

struct Connection {
  Errc status;
  FixedText<31> provider;
  mr::KeyRules keys;
  std::uint32_t atomics;  ///< ProviderAtomics::elements.
  fabric::Name name;
};

constexpr const char* kRemedy =
    "; to reach other hosts, a variable needs mpirun -x NAME under Open MPI, mpiexec -genv under Hydra, or "
    "srun --export";

/// Some launchers do not pass the environment on, and a timeout or a trace on one host alone is easily
/// missed.
void report_missing_settings(Runtime& runtime, const std::vector<Introduction>& all) {
  for (std::size_t row = 0; row < setting_table().size(); ++row) {
    const std::uint32_t bit = 1U << row;
    const auto has = [&](const Introduction& one) { return (one.given & bit) != 0; };
    const auto with = std::find_if(all.begin(), all.end(), has);
    const auto without = std::find_if_not(all.begin(), all.end(), has);
    if (with == all.end() || without == all.end() || (runtime.settings_missed.fetch_or(bit) & bit) != 0)
      continue;
    log(LogLevel::warn, "setup",
        without->proc.fields().add(
            "hint", concat(setting_table()[row].variable(), " is set for rank ", with->proc.world_rank,
                           " but not for rank ", without->proc.world_rank, kRemedy)));
  }
}

/// All ranks see the same records, so all throw alike.
template <class Record, class Describe>
void require_same(const std::vector<Record>& records, const std::vector<progress::ProcInfo>& procs,
                  const Describe& describe) {
  const std::string first = describe(records.front());
  for (std::size_t rank = 1; rank < records.size(); ++rank) {
    if (describe(records[rank]) == first) continue;
    fail(Errc::setup, "rank ", procs.front().world_rank, " on ", procs.front().host.view(), " has ", first,
         ", but rank ", procs[rank].world_rank, " on ", procs[rank].host.view(), " has ",
         describe(records[rank]), kRemedy);
  }
}

}  // namespace

CommContext::CommContext(Runtime& runtime, const Communicator& communicator)
    : runtime_(runtime), rank_(communicator.rank()) {
  const bool provider_asked_for = exchange_procs(communicator);
  const std::optional<fabric::PciAddress> gpu = mr::GpuDetector::current_gpu();
  fabric::Locality locality{{}, find_local_ranks(), gpu.has_value(), gpu, runtime_.world_size()};
  const bool all_have_networks = exchange_needs(communicator, locality);
  if (spans_nodes_ || provider_asked_for) {
    exchange_addresses(communicator, all_have_networks
                                         ? nullptr
                                         : agree_on_provider(runtime_, communicator, procs_, locality));
  }
  runtime_.engine().place_threads(locality.local_ranks);
}

void CommContext::refuse(const Communicator& communicator, const std::unique_ptr<Error>& failure) {
  communicator.exchange(Introduction{}, failure);
}

/// True if a rank has asked for the provider by name. It is then opened even if it will carry nothing,
/// so that a wrong name shows in a trial on one node.
bool CommContext::exchange_procs(const Communicator& communicator) {
  const Settings& settings = runtime_.settings();
  const auto all = communicator.exchange(Introduction{Errc::none,
                                                      progress::kWireVersion,
                                                      runtime_.engine().node().proc(),
                                                      settings.atomics == AtomicsChoice::provider,
                                                      settings.shared_memory,
                                                      !settings.provider.empty(),
                                                      settings.stats,
                                                      settings.given,
                                                      communicator.size() <= settings.gather_limit,
                                                      {}},
                                         nullptr);
  for (const Introduction& one : all) procs_.push_back(one.proc);
  require_same(all, procs_, [](const Introduction& one) {
    return "wire version " + std::to_string(one.wire_version) +
           (one.provider_atomics ? ", TRANSOM_ATOMICS=provider" : ", accumulates by the CPU") +
           (one.shared_memory ? ", TRANSOM_SHARED_MEMORY=on" : ", TRANSOM_SHARED_MEMORY=off");
  });
  gathers_parts_ =
      std::all_of(all.begin(), all.end(), [](const Introduction& one) { return one.gathers_parts; });
  if (rank_ == 0) report_missing_settings(runtime_, all);
  // The summary needs all ranks.
  if (std::any_of(all.begin(), all.end(), [](const Introduction& one) { return one.stats; }))
    statistics().enable();
  return std::any_of(all.begin(), all.end(),
                     [](const Introduction& one) { return one.provider_named || one.provider_atomics; });
}

fabric::LocalRanks CommContext::find_local_ranks() {
  fabric::LocalRanks local_ranks;
  for (int other = 0; other < size(); ++other) {
    const progress::ProcInfo& proc = procs_[other];
    if (proc.host_id != procs_[rank_].host_id) continue;
    if (local_ranks_.empty()) local_ranks.first_turn = proc.world_rank;
    if (other == rank_) local_ranks.own = slot_ = slots();
    local_ranks.bindings.push_back(fabric::binding_of(proc.arena.process));
    local_ranks_.push_back(other);
  }
  return local_ranks;
}

/// Finds the surroundings' addresses. True if every rank has opened a provider before.
bool CommContext::exchange_needs(const Communicator& communicator, fabric::Locality& locality) {
  progress::Node& node = runtime_.engine().node();
  Need mine{};
  const auto failure = capture_error([&] {
    bool may_get_mail = false;
    for (int other = 0; other < size(); ++other) {
      if (other == rank_) continue;
      (node.local_peer(procs_[other]) != nullptr ? has_local_peers_ : mine.provider) = true;
      may_get_mail |= node.may_share_memory(procs_[other]);
    }
    if (may_get_mail) runtime_.engine().serve_local_peers();
    static const fabric::Interfaces interfaces = fabric::own_interfaces();
    mine.interfaces = interfaces;
    mine.has_network = runtime_.engine().has_network();
  });
  const auto all = communicator.exchange(mine, failure);
  std::vector<fabric::Interfaces> elsewhere;
  for (int other = 0; other < size(); ++other) {
    spans_nodes_ |= all[other].provider;
    if (procs_[other].host_id != node.proc().host_id) elsewhere.push_back(all[other].interfaces);
  }
  locality.addresses = fabric::rank_addresses(mine.interfaces, elsewhere);
  return std::ranges::all_of(all, &Need::has_network);
}

void CommContext::exchange_addresses(const Communicator& communicator,
                                     std::unique_ptr<progress::Network> opened) {
  Connection mine{};
  const auto failure = capture_error([&] {
    network_ = &runtime_.use_network(std::move(opened));
    mine.provider = decltype(mine.provider)::of(provider());
    mine.keys = network_->registry().rules();
    if (const ProviderAtomics* atomics = runtime_.provider_atomics()) mine.atomics = atomics->elements();
    mine.name = network_->name();
  });
  const auto all = communicator.exchange(mine, failure);
  require_same(all, procs_, [](const Connection& one) {
    return "provider " + std::string(one.provider.view()) + " with " + std::to_string(one.keys.bytes) +
           "-byte " + mr::name_of(one.keys.kind) + " keys and " +
           (one.keys.virtual_addresses ? "virtual addresses" : "offsets") +
           (one.atomics != 0 ? concat(", with fi_atomic for the types ", Hex{one.atomics}) : "");
  });

  std::uint32_t longest = 0;
  for (const Connection& one : all) longest = std::max(longest, one.name.length);
  names_.reserve(all.size() * longest);
  for (const Connection& one : all) std::copy_n(one.name.bytes.begin(), longest, std::back_inserter(names_));
}

fabric::Name CommContext::name_of(int rank) const {
  fabric::Name name{static_cast<std::uint32_t>(names_.size() / procs_.size())};
  std::copy_n(&names_[std::size_t{name.length} * rank], name.length, name.bytes.begin());
  return name;
}

std::optional<std::size_t> CommContext::slot_of(int rank) const noexcept {
  const auto found = std::lower_bound(local_ranks_.begin(), local_ranks_.end(), rank);
  return found != local_ranks_.end() && *found == rank ? std::optional(found - local_ranks_.begin())
                                                       : std::nullopt;
}

std::string CommContext::provider() const {
  return network_ != nullptr ? network_->traits().provider : "local";
}

progress::Peer& CommContext::connect(int rank) const {
  progress::Engine& engine = runtime_.engine();
  const progress::ProcInfo& proc = procs_[rank];
  const bool needs_name = network_ != nullptr && (runtime_.provider_atomics() != nullptr ||
                                                  engine.node().local_peer(proc) == nullptr);
  const Lock lock = engine.lock();
  return engine.streams().connect(proc, needs_name ? name_of(rank) : fabric::Name{});
}

}  // namespace transom::osc
