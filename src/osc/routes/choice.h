// The choice of an operation's route, as a pure function. origin/path_traits.h has the thresholds.
#pragma once

#include "datatype/element.h"
#include "osc/origin/path_traits.h"
#include "osc/protocol/opcode.h"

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
  Op{shape.op};
  bool{shape.uncontended};
  // Of a put or get, or an accumulate that is as good as one: the mean length of its blocks, on the side
  // where they are shorter.
  std::uint64_t{shape.block_bytes()};
  LocalMemory{shape.local_memory()};
};

/// For a put or get on a local peer.
constexpr bool suits_cma(const PathTraits& path, const OperationShape auto& shape) noexcept {
  return shape.bytes >= kCmaBytes && shape.block_bytes() >= kCmaBlockBytes && !path.on_gpu &&
         shape.local_memory() == LocalMemory::system;
}

/// True if the accumulate only reads or only writes, and needs no atomicity. A NIC promises none for its
/// reads and writes, not even for one element.
constexpr bool only_moves_data(const OperationShape auto& shape) noexcept {
  return shape.uncontended && shape.op == (reads(shape.opcode) ? Op::no_op : Op::replace);
}

/// For a put or get on a remote peer.
constexpr bool suits_direct(const PathTraits& path, const OperationShape auto& shape) noexcept {
  // The direct route reports a refused key. Frames would hide the fault until the first large transfer.
  if (path.key == KeyState::refused) return true;
  if (path.setting == RouteChoice::frames || path.key == KeyState::none) return false;
  const bool put = !reads(shape.opcode);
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
  // A NIC needs no help from the target's CPU. That pays at any size, unless it takes a post for each short
  // block or a registration of GPU memory. Nor is a NIC's short write to a GPU worth the wait for that to see
  // it.
  return offloaded && (block == shape.bytes || block > path.small_bytes) && local == LocalMemory::system &&
         !(put && path.on_gpu);
}

constexpr RouteKind choose_route(const PathTraits& path, const OperationShape auto& shape) noexcept {
  if (accumulates(shape.opcode)) {
    // Atomics by a NIC and by a CPU do not exclude each other, so size and distance play no part here.
    if ((path.nic_elements >> static_cast<unsigned>(shape.element()) & 1U) != 0) return RouteKind::atomics;
    if (path.mapped) return RouteKind::mapped;
    const fabric::Offload nic = path.offloaded();
    const bool direct = only_moves_data(shape) && (reads(shape.opcode) ? nic.read : nic.write) &&
                        !path.on_gpu && suits_direct(path, shape);
    return direct ? RouteKind::direct : RouteKind::frames;
  }
  if (path.mapped) return RouteKind::mapped;
  if (path.distance == Distance::local) return suits_cma(path, shape) ? RouteKind::cma : RouteKind::frames;
  return suits_direct(path, shape) ? RouteKind::direct : RouteKind::frames;
}

}  // namespace transom::osc
