// The types in which the rest of Transom speaks of libfabric, without its headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/slot_table.h"

namespace transom::mr {
class RemoteKey;
}

namespace transom::fabric {

/// Owns one of libfabric's objects.
struct Close {
  template <class Object>
  void operator()(Object* object) const noexcept;
};
template <class Object>
using Owned = std::unique_ptr<Object, Close>;

/// An endpoint's address as it travels between processes.
struct Name {
  std::uint32_t length = 0;
  std::array<std::byte, 124> bytes{};
};

/// An endpoint's address once it has been inserted here.
enum class Destination : std::uint64_t {};

enum class Vendor : std::uint8_t { cuda, level_zero, rocm };

struct PciAddress {
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned function;
};

/// A GPU, as libfabric numbers them in this process.
struct Device {
  Vendor vendor;
  bool needs_flush;  ///< Kernels may not yet see what a NIC has written to its memory, and has reported.
  int ordinal;
  void* gpu;  ///< An mr::Gpu.
};

/// Where a range of device memory starts within a file that stands for that memory.
struct Dmabuf {
  int file;
  std::uint64_t offset;
};

/// What is to be registered.
struct Memory {
  void* base;
  std::size_t bytes;
  std::optional<Device> device{};  ///< Unset for system memory.
  const Dmabuf* dmabuf = nullptr;  ///< For a provider that cannot reach device memory by its address.
};

/// What the NIC does with no help from the target's CPU. The provider emulates the rest, as the target polls.
struct Offload {
  bool read = false;
  bool write = false;
  bool atomics = false;

  [[nodiscard]] constexpr bool rma() const noexcept { return read || write; }
};

/// How a thread waits for traffic.
enum class Sleep : std::uint8_t {
  never,          ///< The thread naps between polls.
  in_read,        ///< In fi_cq_sread, which serves incoming RMA meanwhile.
  on_descriptor,  ///< On the wait descriptor, after fi_trywait.
};

/// For log lines: "read,write", "none".
std::string name_of(Offload offload);
const char* name_of(Sleep sleep) noexcept;

/// What is known of a provider by its name.
struct Behaviour {
  bool software = false;  ///< Runs over the kernel's sockets.
  Offload offload{};
  Sleep sleep = Sleep::never;
  bool cheap_endpoints = false;  ///< Endpoints are cheap. A NIC has few, and pins memory for each.
  bool pins = false;             ///< Touches only memory that Transom or it has registered.
  /// The provider registers local buffers through a cache of its own, but only if FI_MR_LOCAL is not offered.
  bool caches_local_buffers = false;
  bool multi_receive = false;  ///< Posted receives are scarce, so a few long ones take all messages.
  bool revokes = false;        ///< Closing a region, and its RMA endpoint if it has one, ends all access.
};

/// The orders between two atomics on the same memory, as bits. MPI's accumulate_ordering names the same four.
enum Order : std::uint8_t {
  kReadAfterRead = 1,
  kReadAfterWrite = 2,
  kWriteAfterRead = 4,
  kWriteAfterWrite = 8,
  kAllOrders = 15,
};

/// What the opened provider can do and what it demands.
struct Traits : Behaviour {
  std::string provider;
  std::string device;
  std::string fabric;  ///< Empty unless ranks must have the same one.
  std::uint32_t address_format = 0;
  bool unlocked_regions = false;  ///< Nothing in the provider guards its table of regions.
  bool stream = false;            ///< Messages of any size are sent eagerly, and each costs a system call.
  /// With nothing in flight, the provider refuses a message to a peer only if it has no connection there.
  bool refusal_means_loss = false;
  bool delivery_complete = false;  ///< A write's event means that the data is in the target's memory.
  std::size_t write_bytes = 0;     ///< The longest write whose arrival can be known; maybe none.
  std::size_t inject_bytes = 0;
  std::size_t message_bytes = 0;
  std::size_t receive_depth = 0;
  std::uint8_t key_bytes = 0;
  bool provider_keys = false;
  bool virtual_addresses = false;
  bool local_registration = false;
  bool bound_regions = false;  ///< Regions belong to the endpoint and must be closed before it.
  bool device_memory = false;  ///< FI_HMEM.
  bool dmabuf = false;         ///< FI_MR_DMABUF may be tried.
  bool atomics = false;
  std::uint8_t atomic_orders = 0;  ///< Bits of Order.
  std::size_t ordered_bytes = 0;   ///< The longest atomic for which those orders hold.
};

/// Remote memory that has passed its key's checks. Only a RemoteKey can make one, and the endpoint
/// takes nothing else, so no unchecked key or range can reach the provider.
class RemoteSpan {
 public:
  /// Is empty.
  RemoteSpan() = default;

  [[nodiscard]] std::uint64_t address() const noexcept { return address_; }
  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::uint64_t key() const noexcept { return key_; }

  [[nodiscard]] RemoteSpan last_byte() const noexcept { return {address_ + bytes_ - 1, 1, key_}; }

  /// Removes at most `limit` bytes from the front and returns them.
  RemoteSpan take(std::uint64_t limit) noexcept {
    const RemoteSpan front(address_, limit < bytes_ ? limit : bytes_, key_);
    address_ += front.bytes_;
    bytes_ -= front.bytes_;
    return front;
  }

 private:
  friend class mr::RemoteKey;
  RemoteSpan(std::uint64_t address, std::uint64_t bytes, std::uint64_t key) noexcept
      : address_(address), bytes_(bytes), key_(key) {}

  std::uint64_t address_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t key_ = 0;
};

/// Local memory and, where the provider wants one, the descriptor of its registration.
struct LocalSpan {
  std::byte* data;
  std::size_t bytes;
  void* descriptor;
};

enum class AtomicType : std::uint8_t { i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, c32 };
inline constexpr std::array<std::uint8_t, 11> kAtomicTypeBytes{1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8};

enum class AtomicOp : std::uint8_t {
  min,
  max,
  sum,
  prod,
  lor,
  land,
  bor,
  band,
  lxor,
  bxor,
  read,
  write,
  swap_if_equal
};

struct Atomic {
  AtomicType type{};
  AtomicOp op{};
  bool fetch = false;
  std::size_t count = 0;
};

/// A finished operation, named by the handle that it was posted with.
struct Event {
  Handle handle = Handle::none;
  void* context = nullptr;          ///< What the provider has returned for the handle.
  const std::byte* data = nullptr;  ///< Of a message in a multi-receive buffer.
  std::size_t bytes = 0;            ///< Of a received message.
  bool buffer_released = true;      ///< False while more messages may come to a multi-receive buffer.
  int error = 0;
  int vendor_error = 0;
  std::string error_text{};
};

/// True if anything in the process has loaded libfabric.
bool library_is_loaded() noexcept;

std::string error_text(int error);

/// Names the process limit that has caused the error. Empty if none has.
std::string limit_behind(int error);

}  // namespace transom::fabric
