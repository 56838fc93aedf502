#include <cstring>
#include <type_traits>

#include "objects.h"

namespace strict {
namespace {

/// Calls `visit` with a value of the type; false if the type is not offered.
template <class Visit>
bool with_type(fi_datatype type, const Visit& visit) {
  switch (type) {
    case FI_INT8: visit(std::int8_t{}); return true;
    case FI_UINT8: visit(std::uint8_t{}); return true;
    case FI_INT16: visit(std::int16_t{}); return true;
    case FI_UINT16: visit(std::uint16_t{}); return true;
    case FI_INT32: visit(std::int32_t{}); return true;
    case FI_UINT32: visit(std::uint32_t{}); return true;
    case FI_INT64: visit(std::int64_t{}); return true;
    case FI_UINT64: visit(std::uint64_t{}); return true;
    case FI_FLOAT: visit(float{}); return true;
    case FI_DOUBLE: visit(double{}); return true;
    default: return false;
  }
}

template <class T>
T combine(fi_op op, T old, T operand, T comparand) {
  // Integers wrap.
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  switch (op) {
    case FI_MIN: return operand < old ? operand : old;
    case FI_MAX: return operand > old ? operand : old;
    case FI_SUM: return static_cast<T>(static_cast<Wide>(old) + static_cast<Wide>(operand));
    case FI_PROD: return static_cast<T>(static_cast<Wide>(old) * static_cast<Wide>(operand));
    case FI_LOR: return old != 0 || operand != 0;
    case FI_LAND: return old != 0 && operand != 0;
    case FI_LXOR: return (old != 0) != (operand != 0);
    case FI_ATOMIC_WRITE: return operand;
    case FI_CSWAP: return old == comparand ? operand : old;
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    if (op == FI_BOR) return old | operand;
    if (op == FI_BAND) return old & operand;
    if (op == FI_BXOR) return old ^ operand;
  }
  return old;
}

}  // namespace

std::size_t element_bytes(fi_datatype type, fi_op op) {
  const bool bitwise = op == FI_BOR || op == FI_BAND || op == FI_BXOR;
  if (op > FI_CSWAP || (op == FI_PROD && !profile()->multiplies) || (bitwise && type > FI_UINT64)) return 0;
  std::size_t bytes = 0;
  with_type(type, [&](auto value) { bytes = sizeof value; });
  return bytes;
}

void apply_atomic(const Packet& packet, char* memory, const char* operands) {
  with_type(packet.type, [&]<class T>(T) {
    require(reinterpret_cast<std::uintptr_t>(memory) % sizeof(T) == 0, "an atomic's target is not aligned");
    for (std::size_t at = 0; at < packet.bytes && packet.op != FI_ATOMIC_READ; at += sizeof(T)) {
      std::array<T, 3> values{};
      std::memcpy(values.data(), memory + at, sizeof(T));
      std::memcpy(&values[1], operands + at, sizeof(T));
      if (packet.op == FI_CSWAP) std::memcpy(&values[2], operands + packet.bytes + at, sizeof(T));
      const T result = combine(packet.op, values[0], values[1], values[2]);
      std::memcpy(memory + at, &result, sizeof(T));
    }
  });
}

}  // namespace strict
