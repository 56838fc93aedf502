// Owns the registrations of one domain, and their keys.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <unordered_set>

#include "fabric/region.h"
#include "mr/key.h"

namespace transom::mr {

class Registry;

/// Owns a region and its key. Closing the region does not stop a write in flight: quiesce the origins first.
class Registration {
 public:
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration();

  [[nodiscard]] const KeyDescriptor& key() const noexcept { return key_; }
  [[nodiscard]] void* descriptor() const noexcept { return region_->descriptor(); }

 private:
  friend class Registry;
  Registration(Registry& registry, std::unique_ptr<fabric::Region> region, std::uint64_t requested);

  Registry& registry_;
  std::unique_ptr<fabric::Region> region_;
  std::uint64_t requested_;
  KeyDescriptor key_;
};

/// Null if nothing had to be registered.
inline void* descriptor_of(const std::unique_ptr<Registration>& registration) noexcept {
  return registration ? registration->descriptor() : nullptr;
}

/// Makes every registration of one domain, and checks each key that the provider or a peer supplies.
/// Not thread-safe, and must outlive its registrations.
class Registry {
 public:
  Registry(fabric::Registrar& registrar, int own_rank);

  [[nodiscard]] const KeyRules& rules() const noexcept { return rules_; }

  /// Opens memory to peers. Throws if the provider refuses, or returns a key that breaks its rules.
  std::unique_ptr<Registration> expose(const fabric::Memory& memory, Handle window, KeyUse use);

  /// Prepares a buffer of this process for a transfer. Null where the provider needs nothing.
  std::unique_ptr<Registration> prepare(const fabric::Memory& memory, fabric::Access access,
                                        const fabric::Endpoint* endpoint = nullptr);

  /// The same for a buffer of Transom's own that serves many operations.
  std::unique_ptr<Registration> pin(std::span<std::byte> buffer, const fabric::Endpoint* endpoint);

  /// Throws an invalid-key error unless a peer's key is fit for use.
  [[nodiscard]] RemoteKey accept(const KeyDescriptor& key, const KeyClaim& claim) const;
  /// Remembers, for a while, that a peer has closed a key.
  void note_closed(const KeyDescriptor& key);

  /// Throws unless the provider chooses keys itself. Some accept FI_MR_PROV_KEY and ignore it.
  void require_provider_keys();

 private:
  friend class Registration;

  /// The checksum covers owner and generation, so it tells a key from a recurrence of its value.
  struct Closed {
    std::uint64_t checksum;
    Time time;
  };

  std::uint64_t draw();
  std::unique_ptr<Registration> open(const fabric::Memory& memory, fabric::Access access,
                                     fabric::Lifetime lifetime, const fabric::Endpoint* endpoint = nullptr);

  fabric::Registrar& registrar_;
  KeyRules rules_;
  int own_rank_;
  std::uint64_t generation_ = 0;
  std::unordered_set<std::uint64_t> requested_;
  std::deque<Closed> closed_;
};

}  // namespace transom::mr
