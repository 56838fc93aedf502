#include "osc/context/provider_agreement.h"

#include <algorithm>

#include "telemetry/counters.h"

namespace transom::osc {
namespace {

enum class Choice : std::uint8_t { free, named, in_use };

struct Proposal {
  Errc status;
  bool opened;
  Choice choice;
  FixedText<29> provider;
  std::uint32_t address_format;
  FixedText<28> fabric;
  std::uint32_t eager_bytes;  ///< RxM refuses a connection from one with other buffers.

  bool operator==(const Proposal&) const = default;
  [[nodiscard]] bool matches(const Proposal& other) const noexcept {
    return opened && other.opened && provider.view() == other.provider.view() &&
           address_format == other.address_format && fabric.view() == other.fabric.view() &&
           eager_bytes == other.eager_bytes;
  }
  [[nodiscard]] std::string text() const {
    std::string text = concat(provider.view(), " with address format ", address_format);
    if (fabric.view().empty()) return text;
    return concat(text, " on fabric ", fabric.view(), " and FI_OFI_RXM_BUFFER_SIZE=", eager_bytes);
  }
};

Proposal proposal_of(const fabric::Traits& traits, bool opened, Choice choice) {
  return {Errc::none,
          opened,
          choice,
          decltype(Proposal::provider)::of(traits.provider),
          traits.address_format,
          decltype(Proposal::fabric)::of(traits.fabric),
          static_cast<std::uint32_t>(traits.fabric.empty() ? 0 : traits.inject_bytes)};
}

/// One rank's attempts.
class Candidate {
 public:
  Candidate(Runtime& runtime, fabric::Locality locality)
      : runtime_(runtime), locality_(std::move(locality)) {}

  /// Throws if no provider is left, or the one that was named does not open.
  Proposal open() {
    const Settings& settings = runtime_.settings();
    if (runtime_.engine().has_network())
      return proposal_of(runtime_.streams().network()->traits(), true, Choice::in_use);
    const Choice choice = settings.provider.empty() ? Choice::free : Choice::named;
    if (network) return proposal_of(network->traits(), true, choice);
    fabric::Offer offer = fabric::choose_provider(settings, locality_);
    const fabric::Traits traits = offer.traits;
    nack = capture_error([&] {
      network = runtime_.streams().open_network(std::move(offer), settings, runtime_.world_size());
    });
    if (nack && choice == Choice::named)
      throw nack->with(Fields().add("provider", traits.provider).add("device", traits.device));
    return proposal_of(traits, !nack, choice);
  }

  /// False if a fabric has been prescribed before.
  bool keep_to(std::string_view fabric) {
    if (!locality_.fabric.empty()) return false;
    locality_.fabric = fabric;
    if (network && network->traits().fabric != fabric) network.reset();
    return true;
  }

  void pass_over(std::string_view provider) {
    locality_.passed_over.emplace_back(provider);
    if (network && network->traits().provider == provider) network.reset();
    counters.add(Counter::providers_passed_over);
  }

  std::unique_ptr<progress::Network> network;
  std::unique_ptr<Error> nack;  ///< Of the last attempt.

 private:
  Runtime& runtime_;
  fabric::Locality locality_;
};

}  // namespace

std::unique_ptr<progress::Network> agree_on_provider(Runtime& runtime, const Communicator& communicator,
                                                     std::span<const progress::ProcInfo> procs,
                                                     fabric::Locality locality) {
  for (Candidate candidate(runtime, std::move(locality));;) {
    Proposal mine{};
    const auto failure = capture_error([&] { mine = candidate.open(); });
    // Each proposal once, with the first rank that has made it.
    std::vector<Proposal> all;
    std::vector<int> ranks;
    communicator.scan(mine, failure, [&](int rank, const Proposal& one) {
      if (std::ranges::count(all, one) != 0) return;
      all.push_back(one);
      ranks.push_back(rank);
    });
    const auto best = std::ranges::min_element(all, {}, [](const Proposal& one) {
      return std::pair(fabric::preference_of(one.provider.view()), !one.opened);
    });
    const auto odd = std::ranges::find_if_not(all, [&](const Proposal& one) { return one.matches(*best); });
    if (odd == all.end()) return std::move(candidate.network);

    // Each rank has taken its nearest NIC, but the rails may be subnets of their own.
    const bool on_other_rail = odd->opened && !odd->fabric.view().empty() && !best->fabric.view().empty() &&
                               odd->fabric.view() != best->fabric.view();
    if (on_other_rail && candidate.keep_to(best->fabric.view())) continue;

    const std::string_view provider = best->provider.view();
    const auto who = [&](auto proposal) {
      const progress::ProcInfo& proc = procs[ranks[proposal - all.begin()]];
      return concat("rank ", proc.world_rank, " on ", proc.host.view());
    };
    const bool refused = !odd->opened && odd->provider.view() == provider;
    const std::string difference = refused ? concat(provider, " does not open for ", who(odd))
                                           : concat(who(best), " has provider ", best->text(), ", but ",
                                                    who(odd), " has provider ", odd->text());
    const bool speaks = ranks[odd - all.begin()] == communicator.rank();
    const std::string why = refused && speaks ? concat(difference, ": ", candidate.nack->what()) : difference;
    for (const Proposal& one : all) {
      if (one.choice == Choice::named)
        fail(Errc::setup, why, "; TRANSOM_PROVIDER must reach all ranks, or none");
      if (one.choice == Choice::in_use && one.provider.view() == provider)
        fail(Errc::setup, why, "; earlier windows use ", provider,
             ", so set TRANSOM_PROVIDER to one that all have");
    }
    if (speaks) {
      log(LogLevel::warn, "setup",
          Fields()
              .add("provider", provider)
              .add("hint", concat(why, "; all ranks move to the next provider")));
    }
    candidate.pass_over(provider);
  }
}

}  // namespace transom::osc
