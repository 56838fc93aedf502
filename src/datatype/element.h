// The basic datatypes and the reduction operations, without MPI's handles.
#pragma once

#include <cstddef>
#include <cstdint>

namespace transom {

/// How the items of a basic datatype are represented. A pair's fields are packed, with no padding.
enum class Element : std::uint8_t {
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  i128,
  f16,
  bf16,
  f32,
  f64,
  long_double,
  f128,
  complex_f16,
  complex_f32,
  complex_f64,
  complex_long_double,
  complex_f128,
  short_int,
  int_int,
  long_int,
  float_int,
  double_int,
  long_double_int,
  float_float,
  double_double,
  mixed,  ///< A datatype made of several basic ones.
};

/// MPI's groups of basic datatypes, which decide the operations that are allowed.
enum class Family : std::uint8_t {
  integer,
  floating,
  floating_or_logical,  ///< Where the host MPI takes a real number for a truth value too.
  complex,
  logical,
  byte,
  pair,
  other,
};

struct Basic {
  Element element = Element::mixed;
  Family family = Family::other;

  friend bool operator==(Basic, Basic) = default;
};

enum class Op : std::uint8_t {
  sum,
  replace,
  no_op,
  min,
  max,
  prod,
  land,
  lor,
  lxor,
  band,
  bor,
  bxor,
  minloc,
  maxloc,
  compare_and_swap,  ///< Its operand is the new value, then the one to compare with.
};

inline constexpr std::size_t kElements = static_cast<std::size_t>(Element::mixed);
inline constexpr std::size_t kOps = static_cast<std::size_t>(Op::compare_and_swap) + 1;

constexpr bool allows(Family family, Op op) noexcept {
  using enum Family;
  const bool ordered = family == integer || family == floating || family == floating_or_logical;
  switch (op) {
    case Op::replace:
    case Op::no_op: return true;
    case Op::sum:
    case Op::prod: return ordered || family == complex;
    case Op::min:
    case Op::max: return ordered;
    case Op::land:
    case Op::lor:
    case Op::lxor: return family == integer || family == logical || family == floating_or_logical;
    case Op::band:
    case Op::bor:
    case Op::bxor: return family == integer || family == byte;
    case Op::minloc:
    case Op::maxloc: return family == pair;
    case Op::compare_and_swap: return family == integer || family == logical || family == byte;
  }
  return false;
}

/// The bytes of operand that `op` needs to update `bytes` of target.
constexpr std::uint64_t operand_bytes(Op op, std::uint64_t bytes) noexcept {
  if (op == Op::no_op) return 0;
  return op == Op::compare_and_swap ? 2 * bytes : bytes;
}

}  // namespace transom
