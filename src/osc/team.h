#pragma once

#include <string>
#include <vector>

#include "osc/runtime.h"

namespace transom::osc {

/// The processes of one communicator, and how to reach each. It is made with the communicator's
/// first window and shared by the later ones. Immutable.
class Team {
 public:
  /// Collective. Starts what the team needs: ranks that all share a node never open the provider.
  Team(Runtime& runtime, const Communicator& communicator);

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return static_cast<int>(cards_.size()); }
  [[nodiscard]] const progress::Card& card(int rank) const noexcept { return cards_[rank]; }
  [[nodiscard]] bool has_neighbours() const noexcept { return has_neighbours_; }
  /// Null if no rank needs the provider.
  [[nodiscard]] progress::Network* network() const noexcept { return network_; }
  /// The provider's name, or "local".
  [[nodiscard]] std::string provider() const;

  /// The stream to `rank`. The first contact may ask the launcher, so the engine's lock must be free.
  progress::Peer& connect(int rank) const;

 private:
  void exchange_cards(const Communicator& communicator);
  bool needs_network(const Communicator& communicator);
  void exchange_addresses(const Communicator& communicator);

  Runtime& runtime_;
  int rank_;
  bool has_neighbours_ = false;
  progress::Network* network_ = nullptr;
  std::vector<progress::Card> cards_;
  // One of these two, if there is a network.
  std::vector<std::uint32_t> entries_;
  std::vector<fabric::Name> names_;
};

}  // namespace transom::osc
