// Remote keys: how they travel, and the checks that each passes before use.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/log.h"
#include "fabric/api/types.h"
#include "telemetry/trace_format.h"

namespace transom::mr {

enum class KeyKind : std::uint8_t { none, user, provider };

const char* name_of(KeyKind kind) noexcept;

/// What a key opens: a window's memory, attached memory under a lease, or the words of a window's lock.
enum class KeyUse : std::uint8_t { window, lease, lock };

/// How keys work on an endpoint. All ranks of a window must agree on these rules.
struct KeyRules {
  KeyKind kind = KeyKind::none;
  std::uint8_t bytes = 0;
  bool virtual_addresses = false;

  bool operator==(const KeyRules&) const = default;

  /// True if a provider with these rules could have issued `value`.
  [[nodiscard]] bool admit(std::uint64_t value) const noexcept;
};

/// A key as it travels between ranks. A descriptor cannot be used until a RemoteKey has checked it.
struct KeyDescriptor {
  std::uint64_t value = 0;
  std::uint64_t start = 0;  ///< What the provider calls the first byte: its address, or zero.
  std::uint64_t length = 0;
  std::uint64_t generation = 0;  ///< Counts the owner's registrations, since values may recur.
  Handle window = Handle::none;  ///< The owner's name for the key's window.
  std::int32_t owner = 0;        ///< Rank in MPI_COMM_WORLD.
  KeyKind kind = KeyKind::none;
  std::uint8_t bytes = 0;
  std::uint8_t virtual_addresses = 0;
  KeyUse use = KeyUse::window;
  std::uint64_t checksum = 0;

  /// Says that the memory has no key. Its checksum keeps a damaged descriptor from passing for this one.
  static KeyDescriptor none() noexcept;

  [[nodiscard]] std::uint64_t expected_checksum() const noexcept;
  [[nodiscard]] Fields fields() const;
  /// Traces a step in the key's life, and logs it at the debug level.
  void note(trace::KeyStep step) const;

  friend bool operator==(const KeyDescriptor&, const KeyDescriptor&) = default;
};
static_assert(sizeof(KeyDescriptor) == 56 && std::has_unique_object_representations_v<KeyDescriptor>);

/// What the receiver expects of a key.
struct KeyClaim {
  int owner;
  Handle window;
  KeyUse use;
  std::uint64_t length;
};

/// The right to reach one range of one peer's memory. Not thread-safe.
class RemoteKey {
 public:
  /// Throws an invalid-key error unless `descriptor` is whole, obeys `rules` and is what `claim`
  /// says. `closed` is how long ago the key was closed, if that is known.
  RemoteKey(const KeyDescriptor& descriptor, const KeyRules& rules, const KeyClaim& claim,
            std::optional<Duration> closed);

  /// What the endpoint needs to reach these bytes. Throws unless the key covers them.
  [[nodiscard]] fabric::RemoteSpan span(std::uint64_t offset, std::uint64_t bytes) const {
    // Empty operations wedge some providers.
    if (bytes == 0 || !covers(offset, bytes) || noted_) [[unlikely]]
      check_and_note(offset, bytes);
    return {descriptor_.start + offset, bytes, descriptor_.value};
  }

  [[nodiscard]] bool covers(std::uint64_t offset, std::uint64_t bytes) const noexcept {
    return within(offset, bytes, descriptor_.length);
  }

  [[nodiscard]] const KeyDescriptor& descriptor() const noexcept { return descriptor_; }

 private:
  [[gnu::cold]] void check_and_note(std::uint64_t offset, std::uint64_t bytes) const;
  [[noreturn]] void refuse(const std::string& reason, const Fields& more = {}) const;

  KeyDescriptor descriptor_;
  mutable bool used_ = false;
  mutable bool noted_ = true;  ///< Whether the next use is: the first one, and all of them in a trace.
};

}  // namespace transom::mr
