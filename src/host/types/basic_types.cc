#include "host/types/basic_types.h"

#include <array>
#include <cfloat>
#include <cstddef>
#include <initializer_list>
#include <string_view>

#include "host/support/draft_abi.h"
#include "host/support/errors.h"

namespace transom::host {
namespace {

using Classify = Basic (*)(std::uint64_t bytes);

std::uint64_t size_of(MPI_Datatype type) {
  MPI_Count size = 0;
  check(PMPI_Type_size_x(type, &size), "MPI_Type_size_x");
  return size;
}

Element integer_of(std::uint64_t bytes, bool is_signed) {
  switch (bytes) {
    case 1: return is_signed ? Element::i8 : Element::u8;
    case 2: return is_signed ? Element::i16 : Element::u16;
    case 4: return is_signed ? Element::i32 : Element::u32;
    case 8: return is_signed ? Element::i64 : Element::u64;
    case 16: return Element::i128;
    default: return Element::u8;
  }
}

Basic opaque(std::uint64_t bytes) { return {integer_of(bytes, false), Family::other}; }
Basic signed_integer(std::uint64_t bytes) { return {integer_of(bytes, true), Family::integer}; }
Basic unsigned_integer(std::uint64_t bytes) { return {integer_of(bytes, false), Family::integer}; }
Basic character(std::uint64_t bytes) { return {integer_of(bytes, std::is_signed_v<char>), Family::integer}; }
Basic logical(std::uint64_t bytes) { return {integer_of(bytes, false), Family::logical}; }

// Each host MPI allows more than MPI does. Open MPI reduces bytes and logicals of a given size as integers;
// Intel MPI accepts the logical operations on real numbers.
#ifdef TRANSOM_ABI_OPEN_MPI
constexpr Family kBytes = Family::integer;
constexpr Family kReals = Family::floating;
constexpr Classify kSizedLogical = signed_integer;
#else
constexpr Family kBytes = Family::byte;
constexpr Family kReals = Family::floating_or_logical;
constexpr Classify kSizedLogical = logical;
#endif

Basic byte(std::uint64_t /*bytes*/) { return {Element::u8, kBytes}; }
Basic bfloat(std::uint64_t bytes) { return bytes == 2 ? Basic{Element::bf16, kReals} : opaque(bytes); }
Basic long_double(std::uint64_t /*bytes*/) { return {Element::long_double, kReals}; }
Basic long_double_complex(std::uint64_t /*bytes*/) { return {Element::complex_long_double, Family::complex}; }

Basic real(std::uint64_t bytes) {
  switch (bytes) {
    case 2: return {Element::f16, kReals};
    case 4: return {Element::f32, kReals};
    case 8: return {Element::f64, kReals};
    case 16: return {Element::f128, kReals};
    default: return opaque(bytes);
  }
}

Basic complex(std::uint64_t bytes) {
  switch (bytes) {
    case 4: return {Element::complex_f16, Family::complex};
    case 8: return {Element::complex_f32, Family::complex};
    case 16: return {Element::complex_f64, Family::complex};
    case 32: return {Element::complex_f128, Family::complex};
    default: return opaque(bytes);
  }
}

Basic integer_pair(std::uint64_t bytes) {
  return bytes == 8 ? Basic{Element::int_int, Family::pair} : opaque(bytes);
}

Basic real_pair(std::uint64_t bytes) {
  if (bytes != 8 && bytes != 16) return opaque(bytes);
  return {bytes == 8 ? Element::float_float : Element::double_double, Family::pair};
}

/// The newer datatypes and the extensions go by their names, since a host MPI may crash on a handle that it
/// lacks. So do those whose handle in MPICH's ABI has a size that depends on the platform or the Fortran
/// compiler.
Classify classify_by_name(MPI_Datatype type) {
#ifdef TRANSOM_ABI_MPICH
  if (type == 0x4c000246) return real;  // MPIX_C_FLOAT16, which many versions leave without a name.
#endif
  constexpr auto kKnown = std::to_array<std::pair<std::string_view, Classify>>({
      {"MPI_CHARACTER", character},  // Intel MPI's draft of the standard ABI has another handle for it.
      {"MPI_INTEGER", signed_integer},
      {"MPI_LOGICAL", logical},
      {"MPI_REAL", real},
      {"MPI_DOUBLE_PRECISION", real},
      {"MPI_COMPLEX", complex},
      {"MPI_DOUBLE_COMPLEX", complex},
      {"MPI_LONG_DOUBLE", long_double},
      {"MPI_C_LONG_DOUBLE_COMPLEX", long_double_complex},
      {"MPI_REAL2", real},
      {"MPIX_C_FLOAT16", real},
      {"MPI_SHORT_FLOAT", real},
      {"MPI_COMPLEX4", complex},
      {"MPI_C_SHORT_FLOAT_COMPLEX", complex},
      {"MPI_CXX_SHORT_FLOAT_COMPLEX", complex},
      {"MPIX_BFLOAT16", bfloat},
      {"MPIX_C_BF16", bfloat},
      {"MPI_INTEGER16", signed_integer},
      {"MPI_LOGICAL1", kSizedLogical},
      {"MPI_LOGICAL2", kSizedLogical},
      {"MPI_LOGICAL4", kSizedLogical},
      {"MPI_LOGICAL8", kSizedLogical},
      {"MPI_LOGICAL16", kSizedLogical},
  });
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  check(PMPI_Type_get_name(type, name.data(), &length), "MPI_Type_get_name");
  for (const auto& [known, classify] : kKnown) {
    if (known == name.data()) return classify;
  }
  return opaque;
}

LayoutPtr scalar_layout(MPI_Datatype type, Classify classify) {
  LayoutBuilder builder;
  if (const std::uint64_t bytes = size_of(type); bytes != 0) builder.add_field(0, bytes, classify(bytes));
  return builder.finish(extent_of(type), /*predefined=*/true);
}

template <class Value>
LayoutPtr pair_layout(Element element) {
  struct Pair {
    Value value;
    int index;
  };
  LayoutBuilder builder;
  builder.add_field(0, sizeof(Value), {element, Family::pair});
  builder.add_field(offsetof(Pair, index), sizeof(int), {element, Family::pair});
  return builder.finish(sizeof(Pair), /*predefined=*/true);
}

}  // namespace

std::int64_t extent_of(MPI_Datatype type) {
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  check(PMPI_Type_get_extent_x(type, &lower_bound, &extent), "MPI_Type_get_extent_x");
  return extent;
}

std::vector<std::pair<MPI_Datatype, LayoutPtr>> named_layouts(
    const std::function<bool(MPI_Datatype)>& usable) {
  std::vector<std::pair<MPI_Datatype, LayoutPtr>> all;
  const auto add = [&](Classify classify, std::initializer_list<MPI_Datatype> types) {
    for (MPI_Datatype type : types) {
      if (plausible(type, MPI_DATATYPE_NULL) && (!usable || usable(type)))
        all.emplace_back(type, scalar_layout(type, classify));
    }
  };
  add(real, {MPI_DOUBLE, MPI_FLOAT, MPI_DOUBLE_PRECISION, MPI_REAL, MPI_REAL4, MPI_REAL8, MPI_REAL16});
  add(signed_integer, {MPI_INT, MPI_LONG, MPI_INT64_T, MPI_INT32_T, MPI_INTEGER, MPI_LONG_LONG, MPI_SHORT,
                       MPI_SIGNED_CHAR, MPI_INT8_T, MPI_INT16_T, MPI_AINT, MPI_OFFSET, MPI_COUNT,
                       MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16});
  add(byte, {MPI_BYTE});
  add(unsigned_integer, {MPI_UINT64_T, MPI_UNSIGNED_LONG, MPI_UNSIGNED, MPI_UNSIGNED_LONG_LONG,
                         MPI_UNSIGNED_SHORT, MPI_UNSIGNED_CHAR, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T});
  // MPI does not reduce characters, but its implementations do, and programs rely on that.
  add(character, {MPI_CHAR, MPI_CHARACTER});
  add(logical, {MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL});
  add(complex, {MPI_C_DOUBLE_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX,
                MPI_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32});
  add(long_double, {MPI_LONG_DOUBLE});
  add(long_double_complex, {MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX});
  add(integer_pair, {MPI_2INT, MPI_2INTEGER});
  add(real_pair, {MPI_2REAL, MPI_2DOUBLE_PRECISION});
  add(opaque, {MPI_WCHAR, MPI_PACKED});
  all.emplace_back(MPI_SHORT_INT, pair_layout<short>(Element::short_int));
  all.emplace_back(MPI_LONG_INT, pair_layout<long>(Element::long_int));
  all.emplace_back(MPI_FLOAT_INT, pair_layout<float>(Element::float_int));
  all.emplace_back(MPI_DOUBLE_INT, pair_layout<double>(Element::double_int));
  all.emplace_back(MPI_LONG_DOUBLE_INT, pair_layout<long double>(Element::long_double_int));
  return all;
}

LayoutPtr other_predefined_layout(MPI_Datatype type, int combiner, int precision) {
  // x86's extended reals take as many bytes as quads, and Fortran prefers them if they will do.
  const auto extended = [&](std::uint64_t parts) {
    return size_of(type) == parts * sizeof(long double) && precision <= LDBL_DIG;
  };
  switch (combiner == MPI_COMBINER_NAMED ? combiner : final_f90_combiner(combiner)) {
    case MPI_COMBINER_F90_INTEGER: return scalar_layout(type, signed_integer);
    case MPI_COMBINER_F90_REAL: return scalar_layout(type, extended(1) ? long_double : real);
    case MPI_COMBINER_F90_COMPLEX: return scalar_layout(type, extended(2) ? long_double_complex : complex);
    default: return scalar_layout(type, classify_by_name(type));
  }
}

}  // namespace transom::host
