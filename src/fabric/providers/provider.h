// Chooses a provider and a NIC.
#pragma once

#include <memory>
#include <vector>

#include "base/settings.h"
#include "fabric/api/types.h"
#include "fabric/providers/interfaces.h"
#include "fabric/providers/topology.h"

struct fi_info;

namespace transom::fabric {

struct FreeInfo {
  void operator()(fi_info* info) const noexcept;
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

struct Offer {
  Info info;
  Traits traits;
};

/// What decides between providers, and between the NICs of one.
struct Locality {
  /// This node's IPv4 addresses, the likeliest to reach the peers first.
  std::vector<Interface> addresses;
  LocalRanks local_ranks;
  bool has_gpu = false;             ///< The program has a GPU context. FI_HMEM would make one otherwise.
  std::optional<PciAddress> gpu{};  ///< Of that context.
  int ranks = 0;                    ///< Of the job; zero if that is not known.
  /// The providers that have not opened on some rank.
  std::vector<std::string> passed_over{};
  /// If set, a provider whose fabrics are separate must use the one of this name.
  std::string fabric{};
};

/// The best provider and device that the settings allow. Throws, saying what is on offer, if none.
Offer choose_provider(const Settings& settings, const Locality& locality);

/// The provider's place in Transom's order, from zero.
std::size_t preference_of(std::string_view provider);

/// One device of one provider, and what the choice makes of it.
struct Candidate {
  std::string provider;
  std::string device;
  std::string verdict;
};

/// All that libfabric offers. `chosen` is null if none was.
std::vector<Candidate> survey_providers(const Settings& settings, const Traits* chosen);

/// Such as "1.17".
std::string library_version();

}  // namespace transom::fabric
