// Owns the registrations of one domain, and their keys.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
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
  explicit Registration(Registry& registry);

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
/// Thread-safe, and must outlive its registrations. To pin memory takes long, so whatever registers needs the
/// engine's lock free.
class Registry {
 public:
  Registry(fabric::Registrar& registrar, int own_rank);

  [[nodiscard]] const KeyRules& rules() const noexcept { return rules_; }

  /// Opens memory to peers. Throws if the provider refuses, or returns a key that breaks its rules.
  std::unique_ptr<Registration> expose(const fabric::Memory& memory, Handle window, KeyUse use);

  /// False if a transfer's buffer in that memory needs no registration of Transom's. cxi asks for none, but
  /// would then make one within the post.
  [[nodiscard]] bool must_prepare(const fabric::Memory& memory) const noexcept {
    const fabric::Traits& traits = registrar_.traits();
    return traits.local_registration || (traits.pins && !traits.caches_local_buffers) || memory.device;
  }
  /// Registers such a buffer.
  std::unique_ptr<Registration> prepare(const fabric::Memory& memory, fabric::Access access,
                                        const fabric::Endpoint* endpoint = nullptr);

  /// The same for a buffer of Transom's own that serves many operations.
  std::unique_ptr<Registration> pin(std::span<std::byte> buffer, const fabric::Endpoint* endpoint);

  /// Throws an invalid-key error unless a peer's key is fit for use.
  [[nodiscard]] RemoteKey accept(const KeyDescriptor& key, const KeyClaim& claim) const;
  /// Remembers, for a while, that a peer has closed a key.
  void note_closed(const KeyDescriptor& key);

  /// True while a thread is registering.
  [[nodiscard]] bool busy() const noexcept { return registering_ != 0; }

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
  std::atomic<std::uint64_t> generation_{0};
  std::atomic<int> registering_{0};
  mutable std::mutex mutex_;  ///< Guards the next two.
  std::unordered_set<std::uint64_t> requested_;
  std::deque<Closed> closed_;
};

}  // namespace transom::mr
