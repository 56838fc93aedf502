// The two floating-point formats of 16 bits, which not every compiler has. Arithmetic is done in float and
// rounded to the nearest, ties to even. A float has so many more digits that rounding twice does no harm.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace transom {

/// Drops the lowest `bits`, rounding to the nearest, ties to even.
constexpr std::uint16_t round_off(std::uint32_t value, int bits) noexcept {
  return static_cast<std::uint16_t>((value + (1U << (bits - 1)) - 1 + (value >> bits & 1)) >> bits);
}

/// IEEE 754's binary16.
class Float16 {
 public:
  Float16() = default;
  Float16(float value) noexcept : bits_((std::signbit(value) ? kSign : 0) | encode(std::fabs(value))) {}

  operator float() const noexcept {
    const float magnitude = decode(bits_ & ~kSign);
    return (bits_ & kSign) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr std::uint32_t kSign = 0x8000;
  static constexpr std::uint32_t kInfinity = 0x7c00;
  static constexpr std::uint32_t kQuietNan = 0x7e00;
  static constexpr std::uint32_t kLeastNormal = 0x0400;
  static constexpr int kFewerDigits = 13;                     ///< Than a float has.
  static constexpr std::uint32_t kRebias = (127 - 15) << 23;  ///< From this exponent to a float's.

  static std::uint16_t encode(float magnitude) noexcept {
    if (std::isnan(magnitude)) return kQuietNan;
    if (magnitude >= 0x1p16F) return kInfinity;
    if (magnitude >= 0x1p-14F)
      return round_off(std::bit_cast<std::uint32_t>(magnitude) - kRebias, kFewerDigits);
    // The floats above one half are spaced as the subnormals are, so the addition rounds.
    return std::bit_cast<std::uint32_t>(magnitude + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  }

  static float decode(std::uint32_t magnitude) noexcept {
    if (magnitude < kLeastNormal) return static_cast<float>(magnitude) * 0x1p-24F;
    if (magnitude >= kInfinity) return magnitude == kInfinity ? INFINITY : NAN;
    return std::bit_cast<float>((magnitude << kFewerDigits) + kRebias);
  }

  std::uint16_t bits_;
};

/// The upper half of a float.
class BFloat16 {
 public:
  BFloat16() = default;
  BFloat16(float value) noexcept
      : bits_(std::isnan(value) ? kQuietNan : round_off(std::bit_cast<std::uint32_t>(value), 16)) {}

  operator float() const noexcept { return std::bit_cast<float>(std::uint32_t{bits_} << 16); }

 private:
  static constexpr std::uint16_t kQuietNan = 0x7fc0;

  std::uint16_t bits_;
};

}  // namespace transom
