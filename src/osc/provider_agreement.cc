#include "osc/provider_agreement.h"

#include <algorithm>

#include "base/counters.h"

namespace transom::osc {
namespace {

enum class Choice : std::uint8_t { free, named, in_use };

struct Outcome {
  Errc status;
  bool opened;
  Choice choice;
  FixedText<29> provider;
  std::uint32_t address_format;
  FixedText<28> fabric;

  [[nodiscard]] bool matches(const Outcome& other) const noexcept {
    return opened && other.opened && provider.view() == other.provider.view() &&
           address_format == other.address_format && fabric.view() == other.fabric.view();
  }
  [[nodiscard]] std::string text() const {
    return concat(provider.view(), " with address format ", address_format,
                  fabric.view().empty() ? "" : " on fabric ", fabric.view());
  }
};

Outcome outcome_of(const fabric::Traits& traits, bool opened, Choice choice) {
  return {Errc::none,
          opened,
          choice,
          decltype(Outcome::provider)::of(traits.provider),
          traits.address_format,
          decltype(Outcome::fabric)::of(traits.fabric)};
}

/// One rank's attempts.
class Candidate {
 public:
  Candidate(Runtime& runtime, fabric::Surroundings surroundings)
      : runtime_(runtime), surroundings_(std::move(surroundings)) {}

  /// Throws if no provider is left, or the one that was named does not open.
  Outcome open() {
    const Settings& settings = runtime_.settings();
    if (runtime_.engine().has_network())
      return outcome_of(runtime_.streams().network()->traits(), true, Choice::in_use);
    const Choice choice = settings.provider.empty() ? Choice::free : Choice::named;
    if (network) return outcome_of(network->traits(), true, choice);
    fabric::Offer offer = fabric::choose_provider(settings, surroundings_);
    const fabric::Traits traits = offer.traits;
    refusal = attempt([&] {
      network = runtime_.streams().open_network(std::move(offer), settings, runtime_.world_size());
    });
    if (refusal && choice == Choice::named)
      throw refusal->with(Fields().add("provider", traits.provider).add("device", traits.device));
    return outcome_of(traits, !refusal, choice);
  }

  void pass_over(std::string_view provider) {
    surroundings_.passed_over.emplace_back(provider);
    if (network && network->traits().provider == provider) network.reset();
    counters.add(Counter::providers_passed_over);
  }

  std::unique_ptr<progress::Network> network;
  std::unique_ptr<Error> refusal;  ///< Of the last attempt.

 private:
  Runtime& runtime_;
  fabric::Surroundings surroundings_;
};

}  // namespace

std::unique_ptr<progress::Network> agree_on_provider(Runtime& runtime, const Communicator& communicator,
                                                     std::span<const progress::Card> cards,
                                                     fabric::Surroundings surroundings) {
  for (Candidate candidate(runtime, std::move(surroundings));;) {
    Outcome mine{};
    const auto failure = attempt([&] { mine = candidate.open(); });
    const std::vector<Outcome> all = communicator.exchange(mine, failure);
    const auto best = std::ranges::min_element(all, {}, [](const Outcome& one) {
      return std::pair(fabric::preference_of(one.provider.view()), !one.opened);
    });
    const auto odd = std::ranges::find_if_not(all, [&](const Outcome& one) { return one.matches(*best); });
    if (odd == all.end()) return std::move(candidate.network);

    const std::string_view provider = best->provider.view();
    const auto who = [&](auto outcome) {
      const progress::Card& card = cards[outcome - all.begin()];
      return concat("rank ", card.world_rank, " on ", card.host.view());
    };
    const bool refused = !odd->opened && odd->provider.view() == provider;
    const std::string difference = refused ? concat(provider, " does not open for ", who(odd))
                                           : concat(who(best), " has provider ", best->text(), ", but ",
                                                    who(odd), " has provider ", odd->text());
    const bool speaks = odd - all.begin() == communicator.rank();
    const std::string why =
        refused && speaks ? concat(difference, ": ", candidate.refusal->what()) : difference;
    for (const Outcome& one : all) {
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
