// Registered memory, as the key registry sees it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "fabric/api/types.h"

namespace transom::fabric {

class Endpoint;

/// Memory that is registered with the provider for as long as this lives.
class Region {
 public:
  virtual ~Region() = default;

  /// As the provider reports it, unchecked.
  [[nodiscard]] virtual std::uint64_t key() const noexcept = 0;
  [[nodiscard]] virtual void* descriptor() const noexcept = 0;
};

enum class Access : std::uint8_t {
  source,       ///< Sent or written from. The memory may be read-only.
  destination,  ///< Also received or read into.
  remote,       ///< Read and written by peers.
};

enum class Lifetime : std::uint8_t {
  transfer,  ///< The provider may keep the memory registered for the next transfer.
  lasting,   ///< Closing the region deregisters the memory.
};

/// The part of a domain that the key registry needs.
class Registrar {
 public:
  virtual ~Registrar() = default;

  [[nodiscard]] virtual const Traits& traits() const noexcept = 0;
  /// For use through `endpoint` or, if that is null, the first. Throws if the provider refuses.
  virtual std::unique_ptr<Region> register_memory(const Memory& memory, Access access, Lifetime lifetime,
                                                  std::uint64_t requested_key, const Endpoint* endpoint) = 0;
};

}  // namespace transom::fabric
