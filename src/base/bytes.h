// Addresses, unaligned loads and stores, and small helpers for bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace transom {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kCacheLine = 64;

using Bytes = std::span<const std::byte>;

/// Addresses are integers until they are used: MPI adds offsets of either sign to MPI_BOTTOM.
using Address = std::int64_t;

inline Address address_of(const void* pointer) noexcept { return reinterpret_cast<std::intptr_t>(pointer); }
inline std::byte* pointer_to(Address address) noexcept { return reinterpret_cast<std::byte*>(address); }

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) noexcept {
  return (value + unit - 1) / unit * unit;
}

/// True if [offset, offset + bytes) lies within [0, length). Cannot overflow.
constexpr bool within(std::uint64_t offset, std::uint64_t bytes, std::uint64_t length) noexcept {
  return offset <= length && bytes <= length - offset;
}

inline void append(std::vector<std::byte>& to, Bytes bytes) {
  to.insert(to.end(), bytes.begin(), bytes.end());
}

template <class Value>
Bytes bytes_of(const Value& value) noexcept {
  return std::as_bytes(std::span(&value, 1));
}

/// Reads a value at any alignment.
template <class Value>
Value load(const std::byte* from) noexcept {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Writes a value at any alignment, and returns the address after it.
template <class Value>
std::byte* store(std::byte* to, const Value& value) noexcept {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

/// memmove, but a word is stored exactly once: its owner may be polling it and resetting it.
inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  if (bytes == 8) [[likely]]
    return void(store(to, load<std::uint64_t>(from)));
  switch (bytes) {
    case 1: store(to, load<std::uint8_t>(from)); break;
    case 2: store(to, load<std::uint16_t>(from)); break;
    case 4: store(to, load<std::uint32_t>(from)); break;
    default: std::memmove(to, from, bytes);
  }
}

/// FNV-1a. Tells accidents apart; no defence against an adversary.
inline std::uint64_t hash(Bytes bytes) noexcept {
  std::uint64_t value = 0xcbf29ce484222325;
  for (const std::byte byte : bytes) value = (value ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  return value;
}

inline std::uint64_t hash(std::string_view text) noexcept { return hash(std::as_bytes(std::span(text))); }

/// Text in a record that travels between ranks, cut to fit.
template <std::size_t kCapacity>
struct FixedText {
  std::array<char, kCapacity> characters{};

  static FixedText of(std::string_view text) noexcept {
    FixedText fixed;
    text.copy(fixed.characters.data(), kCapacity);
    return fixed;
  }

  bool operator==(const FixedText&) const = default;

  [[nodiscard]] std::string_view view() const noexcept {
    return {characters.data(), ::strnlen(characters.data(), kCapacity)};
  }
};

}  // namespace transom
