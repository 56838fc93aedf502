// The choice of an operation's route, as a pure function. origin/path_traits.h has the thresholds.
#pragma once

#include "datatype/element.h"
#include "osc/origin/path_traits.h"
#include "osc/protocol/opcode.h"
#include "progress/net/rma_endpoint.h"

namespace transom::osc {

/// Each names a file in this folder. `cma` and `direct` may decline an operation, which frames then carry.
enum class RouteKind : std::uint8_t { mapped, cma, direct, atomics, frames };

/// Where the origin's buffer of a put or get is.
enum class LocalMemory : std::uint8_t {
  system,
  gpu,
  gpu_unregistrable,  ///< Managed memory, or more than one allocation.
};

/// What the choice may ask of an operation. It asks only what it needs, since some answers cost a division.
template <class Shape>
concept OperationShape = requires(const Shape& shape) {
  Opcode{shape.opcode};
  std::uint64_t{shape.bytes};
  // Of an accumulate.
  Element{shape.element()};
  // Of a put or get: the mean length of its blocks, on the side where they are shorter.
  std::uint64_t{shape.block_bytes()};
  LocalMemory{shape.local_memory()};
};

/// For a put or get on a local peer.
constexpr bool suits_cma(const PathTraits& path, const OperationShape auto& shape) noexcept {
  return shape.bytes >= kCmaBytes && shape.block_bytes() >= kCmaBlockBytes && !path.on_gpu &&
         shape.local_memory() == LocalMemory::system;
}

/// For a put or get on a remote peer.
constexpr bool suits_direct(const PathTraits& path, const OperationShape auto& shape) noexcept {
  // The direct route reports a refused key. Frames would hide the fault until the first large transfer.
  if (path.key == KeyState::refused) return true;
  if (path.setting == RouteChoice::frames || path.key == KeyState::none) return false;
  const bool put = shape.opcode == Opcode::put;
  if (put && !path.confirms_writes) return false;
  const LocalMemory local = shape.local_memory();
  if ((local != LocalMemory::system || path.on_gpu) && !path.device_memory) return false;
  if (local == LocalMemory::gpu_unregistrable) return false;
  if (path.setting == RouteChoice::direct) return true;
  // What a NIC's provider emulates waits for the target's polls as a frame does, but does not wake the
  // target.
  const bool offloaded = put ? path.offload.write : path.offload.read;
  const std::uint64_t block = shape.block_bytes();
  if (block >= kDirectBlockBytes) return offloaded || path.software;
  // A NIC reads without the target's CPU. That pays for a small get too, unless it takes a lease, several
  // posts or a registration.
  return !put && offloaded && path.key == KeyState::valid && block == shape.bytes &&
         local == LocalMemory::system &&
         (!path.local_registration || shape.bytes <= progress::RmaEndpoint::kSlotBytes);
}

constexpr RouteKind choose_route(const PathTraits& path, const OperationShape auto& shape) noexcept {
  if (accumulates(shape.opcode)) {
    // Atomics by a NIC and by a CPU do not exclude each other, so size and distance play no part here.
    if ((path.nic_elements >> static_cast<unsigned>(shape.element()) & 1U) != 0) return RouteKind::atomics;
    // All of an origin's other accumulates share one route, which keeps them in order.
    return path.mapped ? RouteKind::mapped : RouteKind::frames;
  }
  if (path.mapped) return RouteKind::mapped;
  if (path.distance == Distance::local) return suits_cma(path, shape) ? RouteKind::cma : RouteKind::frames;
  return suits_direct(path, shape) ? RouteKind::direct : RouteKind::frames;
}

}  // namespace transom::osc
