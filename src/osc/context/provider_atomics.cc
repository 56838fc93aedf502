#include "osc/context/provider_atomics.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "datatype/kernels.h"

namespace transom::osc {
namespace {

std::optional<fabric::AtomicType> type_of(Element element) {
  using enum fabric::AtomicType;
  switch (element) {
    case Element::i8: return i8;
    case Element::u8: return u8;
    case Element::i16: return i16;
    case Element::u16: return u16;
    case Element::i32: return i32;
    case Element::u32: return u32;
    case Element::i64: return i64;
    case Element::u64: return u64;
    case Element::f32: return f32;
    case Element::f64: return f64;
    case Element::complex_f32: return c32;
    default: return std::nullopt;
  }
}

fabric::AtomicOp op_of(Op op) {
  using enum fabric::AtomicOp;
  switch (op) {
    case Op::sum: return sum;
    case Op::replace: return write;
    case Op::min: return min;
    case Op::max: return max;
    case Op::prod: return prod;
    case Op::land: return land;
    case Op::lor: return lor;
    case Op::lxor: return lxor;
    case Op::band: return band;
    case Op::bor: return bor;
    case Op::bxor: return bxor;
    case Op::compare_and_swap: return swap_if_equal;
    default: return read;
  }
}

std::size_t limit_of(const fabric::Endpoint& endpoint, Element element, Op op) {
  const std::size_t fetching = endpoint.atomic_limit(ProviderAtomics::describe(element, op, true, 1));
  if (op == Op::no_op || op == Op::compare_and_swap) return fetching;
  return std::min(fetching, endpoint.atomic_limit(ProviderAtomics::describe(element, op, false, 1)));
}

/// Zero if the provider cannot take the element.
std::size_t find_limit(const fabric::Endpoint& endpoint, Element element, std::bitset<kOps>& lacking) {
  const Kernels& kernels = kernels_for(element);
  const fabric::Traits& traits = endpoint.traits();
  std::size_t bytes = std::min(64 * kKiB, traits.message_bytes);
  bytes = std::min(bytes, traits.ordered_bytes);
  std::size_t limit = bytes / kernels.element_bytes;
  for (std::size_t i = 0; i < kOps; ++i) {
    const Op op{static_cast<std::uint8_t>(i)};
    if (kernels[op] == nullptr) continue;
    const bool essential = op <= Op::no_op || op == Op::compare_and_swap;
    const std::size_t most = limit_of(endpoint, element, op);
    lacking[i] = most == 0;
    if (most != 0 || essential) limit = std::min(limit, most);
  }
  return limit;
}

}  // namespace

ProviderAtomics::ProviderAtomics(const fabric::Endpoint& endpoint, bool demanded) {
  // The integers come first, so a real finds its stand-in's limit.
  for (std::size_t i = 0; i < kElements; ++i) {
    const Element element{static_cast<std::uint8_t>(i)};
    if (type_of(element)) limits_[i] = find_limit(endpoint, element, lacking_[i]);
    if (lacking_[i].any() && limit(stand_in_for(element)) == 0) limits_[i] = 0;
    if (limits_[i] == 0) continue;
    elements_ |= 1U << i;
    if (lacking_[i].none() || stand_in_for(element) == element) whole_elements_ |= 1U << i;
  }
  if (demanded && whole_elements_ == 0) {
    fail(Errc::setup, "TRANSOM_ATOMICS=provider, but ", endpoint.traits().provider,
         " has no datatype with all the operations that MPI allows on it");
  }
}

std::uint32_t ProviderAtomics::words() const noexcept {
  std::uint32_t words = 0;
  for (const Element word : {Element::i32, Element::u32, Element::i64, Element::u64})
    words |= 1U << static_cast<unsigned>(word);
  return elements_ & words;
}

Element ProviderAtomics::stand_in_for(Element element) noexcept {
  if (element <= Element::u64) return element;
  return element == Element::f32 ? Element::u32 : Element::u64;
}

fabric::Atomic ProviderAtomics::describe(Element element, Op op, bool fetch, std::size_t count) noexcept {
  return {type_of(element).value_or(fabric::AtomicType{}), op_of(op), fetch, count};
}

}  // namespace transom::osc
