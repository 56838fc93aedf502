#pragma once

#include <memory>
#include <unordered_set>
#include <vector>

#include "fabric/domain.h"
#include "progress/transfer.h"

namespace transom::progress {

struct Peer;

/// An endpoint that carries only transfers, and the bounce buffers that are registered for it.
/// Guarded by the engine's lock.
class Lane {
 public:
  /// The largest transfer that is copied rather than registered.
  static constexpr std::size_t kSlotBytes = 512;

  Lane(fabric::Domain& domain, mr::Registry& registry, std::uint32_t lane_number)
      : number(lane_number), endpoint(domain), registry_(registry) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  /// Ends its transfers, and drops them from its users.
  ~Lane();

  /// Gives the transfer a buffer that the provider accepts. Throws if none can be registered.
  void admit(Transfer& transfer);
  /// Brings a finished read out of its bounce buffer.
  static void deliver(const Transfer& transfer) noexcept;
  /// Takes the bounce buffer back.
  void dismiss(const Transfer& transfer);

  const std::uint32_t number;  ///< From 1; the endpoint of the frames is 0.
  fabric::Endpoint endpoint;
  std::unordered_set<Peer*> users;   ///< To whom transfers have left from here.
  std::unordered_set<Peer*> guests;  ///< Who have been given the address.

 private:
  struct Slab {
    std::vector<std::byte> memory;
    std::unique_ptr<mr::Registration> registration;
  };

  fabric::LocalSpan take_slot();

  mr::Registry& registry_;
  std::vector<Slab> slabs_;
  std::vector<fabric::LocalSpan> idle_slots_;
};

}  // namespace transom::progress
