#pragma once

#include <span>
#include <string>
#include <vector>

#include "osc/context/runtime.h"

namespace transom::osc {

/// The processes of one communicator, and how to reach each. It is made with the communicator's
/// first window and shared by the later ones. Immutable.
class Team {
 public:
  /// Collective. Starts what the team needs: ranks that all share a node never open the provider.
  Team(Runtime& runtime, const Communicator& communicator);
  /// Takes the place of that on a rank that has no runtime, so that the others fail too. Throws `failure`.
  static void refuse(const Communicator& communicator, const std::unique_ptr<Error>& failure);

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return static_cast<int>(cards_.size()); }
  [[nodiscard]] const progress::Card& card(int rank) const noexcept { return cards_[rank]; }
  [[nodiscard]] std::span<const progress::Card> cards() const noexcept { return cards_; }
  /// How many of its ranks this host has, and which of them this one is.
  [[nodiscard]] std::size_t seats() const noexcept { return housemates_.size(); }
  [[nodiscard]] std::size_t seat() const noexcept { return seat_; }
  /// Nothing for a rank of another host.
  [[nodiscard]] std::optional<std::size_t> seat_of(int rank) const noexcept;

  /// True if some two ranks have only the provider between them.
  [[nodiscard]] bool far_apart() const noexcept { return far_apart_; }
  [[nodiscard]] bool has_neighbours() const noexcept { return has_neighbours_; }
  /// See Parts.
  [[nodiscard]] bool gathers_parts() const noexcept { return gathers_parts_; }
  /// Null if no rank needs the provider.
  [[nodiscard]] progress::Network* network() const noexcept { return network_; }
  /// The provider's name, or "local".
  [[nodiscard]] std::string provider() const;

  /// The stream to `rank`. The engine's lock must be free.
  progress::Peer& connect(int rank) const;

 private:
  bool exchange_cards(const Communicator& communicator);
  fabric::Housemates find_housemates();
  bool exchange_needs(const Communicator& communicator, fabric::Surroundings& surroundings);
  void exchange_addresses(const Communicator& communicator, std::unique_ptr<progress::Network> opened);
  [[nodiscard]] fabric::Name name_of(int rank) const;

  Runtime& runtime_;
  int rank_;
  std::vector<int> housemates_;
  std::size_t seat_ = 0;
  bool far_apart_ = false;
  bool has_neighbours_ = false;
  bool gathers_parts_ = false;
  progress::Network* network_ = nullptr;
  std::vector<progress::Card> cards_;
  std::vector<std::byte> names_;  ///< Each rank's address, padded to the longest.
};

}  // namespace transom::osc
