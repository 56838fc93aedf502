#include "datatype/kernels.h"

#include <functional>
#include <initializer_list>
#include <utility>

#include "base/bytes.h"
#include "datatype/half.h"

namespace transom {
namespace {

#ifdef __SIZEOF_FLOAT128__
using Quad = __float128;
#else
using Quad = long double;
#endif

template <class Real>
struct Complex {
  Real re;
  Real im;

  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

template <class Value, class Index>
struct [[gnu::packed]] Pair {
  Value value;
  Index index;
};

/// An unsigned type in which arithmetic on `Integer` wraps, and is not promoted to a signed one.
template <class Integer>
using Wrapping = std::conditional_t<(sizeof(Integer) <= 4), std::uint32_t,
                                    std::conditional_t<sizeof(Integer) == 8, std::uint64_t, __uint128_t>>;

template <class T, auto kCombine>
[[gnu::always_inline]] inline void combine_each(std::byte* target, const std::byte* operand,
                                                std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += sizeof(T)) {
    store(target + at, static_cast<T>(kCombine(load<T>(target + at), load<T>(operand + at))));
  }
}

#ifdef __x86_64__
constexpr std::size_t kWideBytes = 256;

/// The processors that have AVX-512 but not VBMI2 slow down after it, and the program's own work with them.
bool has_fast_avx512() noexcept {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vbmi2");
}

template <class T, auto kCombine>
[[gnu::target("avx2")]] void combine_avx2(std::byte* target, const std::byte* operand, std::size_t bytes) {
  combine_each<T, kCombine>(target, operand, bytes);
}

template <class T, auto kCombine>
[[gnu::target("avx512bw,avx512dq")]] void combine_avx512(std::byte* target, const std::byte* operand,
                                                         std::size_t bytes) {
  combine_each<T, kCombine>(target, operand, bytes);
}
#endif

template <class T, auto kCombine>
void combine(std::byte* target, const std::byte* operand, std::size_t bytes) {
  if (bytes == sizeof(T)) return combine_each<T, kCombine>(target, operand, sizeof(T));
#ifdef __x86_64__
  // For the types that vector registers hold; each copy of a kernel costs its space.
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 8) {
    if (bytes >= kWideBytes && has_fast_avx512()) return combine_avx512<T, kCombine>(target, operand, bytes);
    if (bytes >= kWideBytes && __builtin_cpu_supports("avx2"))
      return combine_avx2<T, kCombine>(target, operand, bytes);
  }
#endif
  combine_each<T, kCombine>(target, operand, bytes);
}

template <class T>
void compare_and_swap(std::byte* target, const std::byte* operand, std::size_t /*bytes*/) {
  if (load<T>(target) == load<T>(operand + sizeof(T))) store(target, load<T>(operand));
}

void leave(std::byte* /*target*/, const std::byte* /*operand*/, std::size_t /*bytes*/) {}

template <class Wide>
constexpr auto kSum = [](auto a, auto b) { return static_cast<Wide>(a) + static_cast<Wide>(b); };
template <class Wide>
constexpr auto kProd = [](auto a, auto b) { return static_cast<Wide>(a) * static_cast<Wide>(b); };
constexpr auto kMin = [](auto a, auto b) { return b < a ? b : a; };
constexpr auto kMax = [](auto a, auto b) { return b > a ? b : a; };
constexpr auto kLand = [](auto a, auto b) { return a != 0 && b != 0; };
constexpr auto kLor = [](auto a, auto b) { return a != 0 || b != 0; };
constexpr auto kLxor = [](auto a, auto b) { return (a != 0) != (b != 0); };

template <class T>
constexpr Kernels table(std::initializer_list<std::pair<Op, Kernel>> rows) {
  Kernels kernels{sizeof(T)};
  kernels.by_op[static_cast<std::size_t>(Op::replace)] = copy_bytes;
  kernels.by_op[static_cast<std::size_t>(Op::no_op)] = leave;
  for (const auto& [op, kernel] : rows) kernels.by_op[static_cast<std::size_t>(op)] = kernel;
  return kernels;
}

/// Only `min` and `max` depend on the sign, so the other kernels serve both integers of a size.
template <class T, class Bits = T>
constexpr Kernels integer() {
  static_assert(sizeof(Bits) == sizeof(T));
  return table<T>({{Op::sum, combine<Bits, kSum<Wrapping<T>>>},
                   {Op::prod, combine<Bits, kProd<Wrapping<T>>>},
                   {Op::min, combine<T, kMin>},
                   {Op::max, combine<T, kMax>},
                   {Op::land, combine<Bits, kLand>},
                   {Op::lor, combine<Bits, kLor>},
                   {Op::lxor, combine<Bits, kLxor>},
                   {Op::band, combine<Bits, std::bit_and<Bits>{}>},
                   {Op::bor, combine<Bits, std::bit_or<Bits>{}>},
                   {Op::bxor, combine<Bits, std::bit_xor<Bits>{}>},
                   {Op::compare_and_swap, compare_and_swap<Bits>}});
}

template <class T>
constexpr Kernels floating() {
  return table<T>({{Op::sum, combine<T, kSum<T>>},
                   {Op::prod, combine<T, kProd<T>>},
                   {Op::min, combine<T, kMin>},
                   {Op::max, combine<T, kMax>},
                   {Op::land, combine<T, kLand>},
                   {Op::lor, combine<T, kLor>},
                   {Op::lxor, combine<T, kLxor>}});
}

template <class Real, class T = Complex<Real>>
constexpr Kernels complex() {
  return table<T>({{Op::sum, combine<T, kSum<T>>}, {Op::prod, combine<T, kProd<T>>}});
}

template <class T, bool kLargest>
T located(T a, T b) {
  if (a.value == b.value) return b.index < a.index ? b : a;
  return (kLargest ? b.value > a.value : b.value < a.value) ? b : a;
}

template <class Value, class Index = int>
constexpr Kernels pair() {
  using T = Pair<Value, Index>;
  return table<T>({{Op::minloc, combine<T, located<T, false>>}, {Op::maxloc, combine<T, located<T, true>>}});
}

}  // namespace

// In the order of Element.
constinit const std::array<Kernels, kElements> kKernels{integer<std::int8_t, std::uint8_t>(),
                                                        integer<std::uint8_t>(),
                                                        integer<std::int16_t, std::uint16_t>(),
                                                        integer<std::uint16_t>(),
                                                        integer<std::int32_t, std::uint32_t>(),
                                                        integer<std::uint32_t>(),
                                                        integer<std::int64_t, std::uint64_t>(),
                                                        integer<std::uint64_t>(),
                                                        integer<__int128_t>(),
                                                        floating<Float16>(),
                                                        floating<BFloat16>(),
                                                        floating<float>(),
                                                        floating<double>(),
                                                        floating<long double>(),
                                                        floating<Quad>(),
                                                        complex<Float16>(),
                                                        complex<float>(),
                                                        complex<double>(),
                                                        complex<long double>(),
                                                        complex<Quad>(),
                                                        pair<short>(),
                                                        pair<int>(),
                                                        pair<long>(),
                                                        pair<float>(),
                                                        pair<double>(),
                                                        pair<long double>(),
                                                        pair<float, float>(),
                                                        pair<double, double>()};

}  // namespace transom
