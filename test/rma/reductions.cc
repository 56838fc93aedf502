// Every predefined operation gives the right value on every datatype that allows it, fetches the old
// one, and touches neither padding nor neighbours.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>
#include <vector>

#include "test.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

namespace {

constexpr int kLong = 3001;  // More than one record holds of the larger types.
constexpr MPI_Aint kWindowBytes = 2 * 32 * (kLong + 1);
constexpr unsigned char kUntouched = 0xa5;

template <class Value, class Index = int>
struct Pair {
  Value value;
  Index index;

  friend bool operator==(const Pair&, const Pair&) = default;
};

/// A real number of 16 bits, with so many after the point. It holds only small integers.
template <int kFraction>
struct Short {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr int kOne = 1 << kFraction;

  Short() = default;
  Short(double number) : bits(number < 0 ? 0x8000 : 0) {
    if (number == 0) return;
    const int exponent = std::ilogb(number);
    bits |=
        (exponent + kBias - 1) * kOne + static_cast<int>(std::ldexp(std::abs(number), kFraction - exponent));
  }
  operator double() const {
    const int exponent = (bits & 0x7fff) / kOne;
    const double magnitude =
        exponent == 0 ? bits % kOne : std::ldexp(kOne + bits % kOne, exponent - kBias - kFraction);
    return bits >= 0x8000 ? -magnitude : magnitude;
  }

  std::uint16_t bits;
};

using Float16 = Short<10>;
using BFloat16 = Short<7>;

struct ComplexFloat16 {
  friend ComplexFloat16 operator+(ComplexFloat16 a, ComplexFloat16 b) { return {a.re + b.re, a.im + b.im}; }
  friend ComplexFloat16 operator*(ComplexFloat16 a, ComplexFloat16 b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend bool operator==(ComplexFloat16 a, ComplexFloat16 b) { return a.re == b.re && a.im == b.im; }

  Float16 re;
  Float16 im;
};

template <class T>
struct Items {
  static T make(int n) {
    if constexpr (std::is_same_v<T, ComplexFloat16>) {
      return {n % 7 - 3.0, n % 3 - 1.0};
    } else {
      return static_cast<T>(n % 7 - (std::is_unsigned_v<T> ? 0 : 3));
    }
  }
  static void assign(T& to, const T& from) { to = from; }
  static bool is_data(std::size_t /*byte*/) { return true; }
};

template <class Real>
struct Items<std::complex<Real>> {
  static std::complex<Real> make(int n) { return {static_cast<Real>(n % 7 - 3), static_cast<Real>(n % 3)}; }
  static void assign(std::complex<Real>& to, const std::complex<Real>& from) { to = from; }
  static bool is_data(std::size_t /*byte*/) { return true; }
};

template <class Value, class Index>
struct Items<Pair<Value, Index>> {
  using T = Pair<Value, Index>;
  static T make(int n) { return {static_cast<Value>(n % 3 - 1), static_cast<Index>(n % 5)}; }
  static void assign(T& to, const T& from) {
    to.value = from.value;
    to.index = from.index;
  }
  static bool is_data(std::size_t byte) {
    return byte < sizeof(Value) || (byte >= offsetof(T, index) && byte < offsetof(T, index) + sizeof(Index));
  }
};

window on;

template <class T>
void fill(T* items, int count, int multiplier) {
  std::memset(static_cast<void*>(items), kUntouched, count * sizeof(T));
  for (int i = 0; i < count; ++i) Items<T>::assign(items[i], Items<T>::make(i * multiplier + 1));
}

template <class T>
bool padding_untouched(const T& item) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(&item);
  for (std::size_t i = 0; i < sizeof item; ++i) {
    if (!Items<T>::is_data(i) && bytes[i] != kUntouched) return false;
  }
  return true;
}

/// Each rank updates the next: item 0 with MPI_Fetch_and_op, a block with MPI_Get_accumulate, and
/// every other item of a second block with MPI_Accumulate.
template <class T, class Rule>
void try_operation(MPI_Datatype type, MPI_Op op, const Rule& rule) {
  constexpr int kItems = 2 * kLong + 1;
  const int next = (rank + 1) % ranks;
  T* memory = static_cast<T*>(on.base);
  std::vector<T> operands(kItems);
  std::vector<T> results(kItems);
  fill(memory, kItems, 1);
  fill(operands.data(), kItems, 2);
  fill(results.data(), kItems, 0);
  MPI_Datatype alternate = MPI_DATATYPE_NULL;
  MPI_Type_vector(kLong / 2, 1, 2, type, &alternate);
  MPI_Type_commit(&alternate);

  MPI_Win_fence(0, on.win);
  MPI_Fetch_and_op(operands.data(), results.data(), type, next, on.at[next], op, on.win);
  MPI_Get_accumulate(&operands[1], kLong, type, &results[1], kLong, type, next, on.at[next] + sizeof(T),
                     kLong, type, op, on.win);
  if (op != MPI_NO_OP) {
    MPI_Accumulate(&operands[1 + kLong], 1, alternate, next, on.at[next] + (1 + kLong) * sizeof(T), 1,
                   alternate, op, on.win);
  }
  MPI_Win_fence(0, on.win);

  int wrong = 0;
  for (int i = 0; i < kItems; ++i) {
    const T old = Items<T>::make(i + 1);
    const bool updated = i <= kLong || ((i - kLong) % 2 == 1 && i < 2 * kLong);
    wrong += !(memory[i] == (updated ? static_cast<T>(rule(old, operands[i])) : old)) ||
             !padding_untouched(memory[i]);
    wrong += !(results[i] == (i <= kLong ? old : Items<T>::make(1))) || !padding_untouched(results[i]);
  }
  if (!CHECK(wrong == 0)) {
    std::vector<char> name(MPI_MAX_OBJECT_NAME);
    MPI_Type_get_name(type, name.data(), &wrong);
    std::fprintf(stderr, "  for %s of %zu bytes\n", name.data(), sizeof(T));
  }
  MPI_Type_free(&alternate);
}

using Types = std::initializer_list<MPI_Datatype>;

template <class T>
void try_moves(MPI_Datatype type) {
  try_operation<T>(type, MPI_REPLACE, [](T /*old*/, T operand) { return operand; });
  try_operation<T>(type, MPI_NO_OP, [](T old, T /*operand*/) { return old; });
}

template <class T>
void try_swap(MPI_Datatype type) {
  const int next = (rank + 1) % ranks;
  T* memory = static_cast<T*>(on.base);
  memory[0] = memory[1] = memory[2] = T{0};
  const T zero{0};
  const T one{1};
  T hit{1};
  T miss{1};
  MPI_Win_fence(0, on.win);
  MPI_Compare_and_swap(&one, &zero, &hit, type, next, on.at[next], on.win);
  MPI_Compare_and_swap(&one, &one, &miss, type, next, on.at[next] + sizeof(T), on.win);
  MPI_Win_fence(0, on.win);
  CHECK(hit == zero && miss == zero && memory[0] == one && memory[1] == zero && memory[2] == zero);
}

template <class T>
void try_logic(MPI_Datatype type) {
  try_operation<T>(type, MPI_LAND, std::logical_and<T>());
  try_operation<T>(type, MPI_LOR, std::logical_or<T>());
  try_operation<T>(type, MPI_LXOR, [](T a, T b) { return !a != !b; });
}

template <class T>
void try_bits(MPI_Datatype type) {
  try_operation<T>(type, MPI_BAND, std::bit_and<T>());
  try_operation<T>(type, MPI_BOR, std::bit_or<T>());
  try_operation<T>(type, MPI_BXOR, std::bit_xor<T>());
  try_swap<T>(type);
}

template <class T>
void try_fields(Types types) {
  for (MPI_Datatype type : types) {
    try_moves<T>(type);
    try_operation<T>(type, MPI_SUM, std::plus<T>());
    try_operation<T>(type, MPI_PROD, std::multiplies<T>());
  }
}

template <class T>
void try_reals(Types types) {
  try_fields<T>(types);
  for (MPI_Datatype type : types) {
    try_operation<T>(type, MPI_MIN, [](T a, T b) { return std::min(a, b); });
    try_operation<T>(type, MPI_MAX, [](T a, T b) { return std::max(a, b); });
  }
}

template <class T>
void try_integers(Types c_types, Types other_types = {}) {
  for (const Types types : {c_types, other_types}) {
    try_reals<T>(types);
    for (MPI_Datatype type : types) try_bits<T>(type);
  }
  for (MPI_Datatype type : c_types) try_logic<T>(type);
}

template <class T>
void try_pairs(Types types) {
  for (MPI_Datatype type : types) {
    try_moves<T>(type);
    try_operation<T>(type, MPI_MINLOC, [](T a, T b) {
      return a.value < b.value || (a.value == b.value && a.index < b.index) ? a : b;
    });
    try_operation<T>(type, MPI_MAXLOC, [](T a, T b) {
      return a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b;
    });
  }
}

/// Holds a C bool or a Fortran logical without std::vector<bool>.
template <class Word>
struct Truth {
  Truth() = default;
  explicit Truth(int number) : word(number & 1) {}
  explicit operator bool() const { return word != 0; }
  friend bool operator==(Truth, Truth) = default;

  Word word;
};

template <class T>
void try_truths(Types types) {
  for (MPI_Datatype type : types) {
    try_moves<T>(type);
    try_logic<T>(type);
    try_swap<T>(type);
  }
}

struct Rounding {
  MPI_Op op;
  std::uint16_t old;
  std::uint16_t operand;
  std::uint16_t result;
};

void try_rounding(MPI_Datatype type, std::initializer_list<Rounding> cases) {
  const int next = (rank + 1) % ranks;
  auto* memory = static_cast<std::uint16_t*>(on.base);
  for (const auto& [op, old, operand, result] : cases) {
    *memory = old;
    MPI_Win_fence(0, on.win);
    MPI_Accumulate(&operand, 1, type, next, on.at[next], 1, type, op, on.win);
    MPI_Win_fence(0, on.win);
    if (!CHECK(*memory == result)) std::fprintf(stderr, "  %x and %x gave %x\n", old, operand, *memory);
  }
}

[[maybe_unused]] void try_float16(MPI_Datatype type) {
  try_reals<Float16>({type});
  try_rounding(type, {{MPI_SUM, 0x6800, 0x3c00, 0x6800},   // 2048 + 1: a tie goes to the even one,
                      {MPI_SUM, 0x6801, 0x3c00, 0x6802},   // which may be the larger.
                      {MPI_SUM, 0x7bff, 0x4b80, 0x7bff},   // 65504 + 15 is still finite,
                      {MPI_SUM, 0x7bff, 0x4c00, 0x7c00},   // but 65504 + 16 is not.
                      {MPI_SUM, 0x03ff, 0x0001, 0x0400},   // From subnormal to normal.
                      {MPI_PROD, 0x8003, 0x3800, 0x8002},  // Half a subnormal.
                      {MPI_SUM, 0x7c00, 0xfbff, 0x7c00},   // Infinity stays.
                      {MPI_MAX, 0xfc00, 0x8001, 0x8001}});
}

[[maybe_unused]] void try_bfloat16(MPI_Datatype type) {
  try_reals<BFloat16>({type});
  try_rounding(type, {{MPI_SUM, 0x4380, 0x3f80, 0x4380},  // 256 + 1
                      {MPI_SUM, 0x4381, 0x3f80, 0x4382},
                      {MPI_PROD, 0x7f7f, 0x4000, 0x7f80}});
}

#ifdef OPEN_MPI
void try_extensions() {
  try_integers<std::uint8_t>({MPI_BYTE});
#ifdef MPI_LOGICAL8
  try_integers<std::int8_t>({MPI_LOGICAL1});
  try_integers<std::int16_t>({MPI_LOGICAL2});
  try_integers<std::int64_t>({MPI_LOGICAL8});
#endif
  try_moves<std::complex<double>>(MPI_2COMPLEX);
  try_moves<std::complex<long double>>(MPI_2DOUBLE_COMPLEX);
#ifdef MPIX_C_FLOAT16
  try_float16(MPIX_C_FLOAT16);
  try_fields<ComplexFloat16>({MPIX_C_SHORT_FLOAT_COMPLEX, MPIX_CXX_SHORT_FLOAT_COMPLEX});
#endif
}
#elif defined(MPI_ABI_VERSION)
void try_extensions() {}  // The standard's ABI has none.
#else
void try_extensions() {
  try_logic<float>(MPI_REAL);
  try_logic<double>(MPI_DOUBLE);
  try_logic<long double>(MPI_LONG_DOUBLE);
  try_float16(MPIX_C_FLOAT16);
  std::vector<char> version(MPI_MAX_LIBRARY_VERSION_STRING);
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  if (std::string_view(version.data()).starts_with("Intel")) {
    // MPIX_C_BF16. The tests are compiled with MPICH's header, whose newer datatypes Intel MPI lacks.
    return try_bfloat16(0x4c000247);
  }
#ifdef MPIX_BFLOAT16
  try_bfloat16(MPIX_BFLOAT16);
  try_float16(MPI_REAL2);
  try_fields<ComplexFloat16>({MPI_COMPLEX4});
  try_integers<__int128_t>({}, {MPI_INTEGER16});
  try_truths<Truth<std::uint16_t>>({MPI_LOGICAL2});
  try_truths<Truth<__uint128_t>>({MPI_LOGICAL16});
#endif
}
#endif

}  // namespace

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  MPI_Datatype f90_integer = MPI_DATATYPE_NULL;
  MPI_Datatype f90_real = MPI_DATATYPE_NULL;
  MPI_Datatype f90_complex = MPI_DATATYPE_NULL;
  MPI_Type_create_f90_integer(9, &f90_integer);
  MPI_Type_create_f90_real(15, 300, &f90_real);
  MPI_Type_create_f90_complex(6, 30, &f90_complex);
  for (const int flavor : {CREATE, ALLOCATE}) {
    on = open_window(flavor, kWindowBytes);
    try_integers<std::int8_t>({MPI_SIGNED_CHAR, MPI_INT8_T}, {MPI_INTEGER1});
    try_integers<std::uint8_t>({MPI_UNSIGNED_CHAR, MPI_UINT8_T});
    try_integers<std::int16_t>({MPI_SHORT, MPI_INT16_T}, {MPI_INTEGER2});
    try_integers<std::uint16_t>({MPI_UNSIGNED_SHORT, MPI_UINT16_T});
    try_integers<std::int32_t>({MPI_INT, MPI_INT32_T}, {MPI_INTEGER, MPI_INTEGER4, f90_integer});
    try_integers<std::uint32_t>({MPI_UNSIGNED, MPI_UINT32_T});
    try_integers<std::int64_t>({MPI_LONG, MPI_LONG_LONG, MPI_INT64_T},
                               {MPI_INTEGER8, MPI_AINT, MPI_OFFSET, MPI_COUNT});
    try_integers<std::uint64_t>({MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T});
    try_reals<float>({MPI_FLOAT, MPI_REAL, MPI_REAL4});
    try_reals<double>({MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_REAL8, f90_real});
    try_reals<long double>({MPI_LONG_DOUBLE});
#if defined(__SIZEOF_FLOAT128__) && defined(MPI_REAL16)
    if (MPI_REAL16 != MPI_DATATYPE_NULL) try_reals<__float128>({MPI_REAL16});
#endif
    try_fields<std::complex<float>>(
        {MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX, MPI_COMPLEX8, f90_complex});
    try_fields<std::complex<double>>(
        {MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX16});
    try_fields<std::complex<long double>>({MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX});
    try_truths<Truth<std::uint8_t>>({MPI_C_BOOL, MPI_CXX_BOOL});
    try_truths<Truth<std::uint32_t>>({MPI_LOGICAL});
    try_moves<std::uint8_t>(MPI_BYTE);
    try_bits<std::uint8_t>(MPI_BYTE);
    try_moves<char>(MPI_CHAR);
    try_moves<wchar_t>(MPI_WCHAR);
    try_pairs<Pair<short>>({MPI_SHORT_INT});
    try_pairs<Pair<int>>({MPI_2INT, MPI_2INTEGER});
    try_pairs<Pair<long>>({MPI_LONG_INT});
    try_pairs<Pair<float>>({MPI_FLOAT_INT});
    try_pairs<Pair<double>>({MPI_DOUBLE_INT});
    try_pairs<Pair<long double>>({MPI_LONG_DOUBLE_INT});
    try_pairs<Pair<float, float>>({MPI_2REAL});
    try_pairs<Pair<double, double>>({MPI_2DOUBLE_PRECISION});
    try_extensions();
    close_window(&on);
  }
  return finish_test();
}
