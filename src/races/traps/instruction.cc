#include "races/traps/instruction.h"

#include <Zydis/Zydis.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

namespace transom::races {
namespace {

struct Decoded {
  /// Reads no byte beyond the instruction.
  bool decode(const void* code, std::size_t bytes) noexcept {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, bytes, &instruction, operands.data()));
  }

  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
};

Address value_of(ZydisRegister name, const mcontext_t& machine) noexcept {
  constexpr std::array kSlots{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                              REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
             ? machine.gregs[kSlots[name - ZYDIS_REGISTER_RAX]]
             : 0;
}

/// Whether the instruction's operands in memory are just the bytes that it uses.
bool is_plain(const ZydisDecodedInstruction& instruction) noexcept {
  if (instruction.address_width != 64 || instruction.avx.mask.reg > ZYDIS_REGISTER_K0) return false;
  switch (instruction.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_XSAVE:
    case ZYDIS_CATEGORY_XSAVEOPT:
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP: return false;
    default: break;
  }
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_CLFLUSH:
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ: return false;
    default: return true;
  }
}

/// `lock or $0, (%rsp)` is how compilers spell a fence.
bool is_fence(const Decoded& decoded) noexcept {
  return (decoded.instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 &&
         decoded.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && decoded.operands[1].imm.value.u == 0;
}

/// Code that has not run may lie beyond a mapping, which only a system call can try.
std::optional<Decoded> decode_at(std::uintptr_t address) noexcept {
  std::array<std::byte, ZYDIS_MAX_INSTRUCTION_LENGTH> code{};
  const iovec to{code.data(), code.size()};
  const iovec from{reinterpret_cast<void*>(address), code.size()};
  const ssize_t bytes = ::process_vm_readv(::getpid(), &to, 1, &from, 1, 0);
  Decoded decoded{};
  return bytes > 0 && decoded.decode(code.data(), bytes) ? std::optional(decoded) : std::nullopt;
}

/// Follows both sides of each branch, and steps over calls, until it comes back to an instruction on its
/// path.
// NOLINTNEXTLINE(misc-no-recursion)
bool reaches_loop(std::uintptr_t address, std::set<std::uintptr_t>& path, std::set<std::uintptr_t>& seen) {
  constexpr std::size_t kMaxPath = 40;
  if (path.contains(address)) return true;
  if (path.size() == kMaxPath || !seen.insert(address).second) return false;
  const std::optional<Decoded> decoded = decode_at(address);
  if (!decoded) return false;
  const ZydisInstructionCategory category = decoded->instruction.meta.category;
  const std::uintptr_t next = address + decoded->instruction.length;
  const bool jumps = (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) &&
                     decoded->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  const bool goes_on = category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_RET;
  path.insert(address);
  const bool found = (jumps && reaches_loop(next + decoded->operands[0].imm.value.s, path, seen)) ||
                     (goes_on && reaches_loop(next, path, seen));
  path.erase(address);
  return found;
}

/// The registers, and the variables on the stack, that depend on a loaded value.
class Taint {
 public:
  /// A function that has stored the value may merely have left it in that register.
  [[nodiscard]] bool is_returned() const {
    return !stored_ && places_.contains({ZYDIS_REGISTER_RAX, kInRegister});
  }

  /// Returns whether the instruction uses the value, which is the first that any loads.
  bool pass(const Decoded& decoded) {
    const std::span operands = std::span(decoded.operands).first(decoded.instruction.operand_count);
    const bool clears =
        decoded.instruction.mnemonic == ZYDIS_MNEMONIC_XOR && place_of(operands[0]) == place_of(operands[1]);
    const bool uses = !clears && std::ranges::any_of(operands, [&](const ZydisDecodedOperand& operand) {
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) == 0) return false;
      const bool loads = operand.type == ZYDIS_OPERAND_TYPE_MEMORY;
      return (loads && (!std::exchange(begun_, true) || places_.contains({operand.mem.base, kInRegister}))) ||
             places_.contains(place_of(operand));
    });
    for (const ZydisDecodedOperand& operand : operands) {
      const Place place = place_of(operand);
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
      if (place.first == ZYDIS_REGISTER_NONE) {
        stored_ |= uses && operand.type == ZYDIS_OPERAND_TYPE_MEMORY;
      } else if (uses) {
        places_.insert(place);
      } else {
        places_.erase(place);
      }
    }
    return uses;
  }

  void pass_call() {
    std::erase_if(places_, [](const Place& place) {
      const bool kept = place.first == ZYDIS_REGISTER_RBX || place.first == ZYDIS_REGISTER_RBP ||
                        (place.first >= ZYDIS_REGISTER_R12 && place.first <= ZYDIS_REGISTER_R15);
      return place.second == kInRegister && !kept;
    });
  }

 private:
  /// A register, and an offset from it.
  using Place = std::pair<ZydisRegister, std::int64_t>;
  static constexpr std::int64_t kInRegister = INT64_MIN;

  static Place place_of(const ZydisDecodedOperand& operand) noexcept {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      const bool flags = ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_FLAGS;
      if (flags) return {ZYDIS_REGISTER_RFLAGS, kInRegister};
      if (ZydisRegisterGetClass(operand.reg.value) != ZYDIS_REGCLASS_IP)
        return {ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value), kInRegister};
    } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.index == ZYDIS_REGISTER_NONE &&
               (operand.mem.base == ZYDIS_REGISTER_RSP || operand.mem.base == ZYDIS_REGISTER_RBP)) {
      return {operand.mem.base, operand.mem.disp.value};
    }
    return {ZYDIS_REGISTER_NONE, 0};
  }

  std::set<Place> places_;
  bool begun_ = false;
  bool stored_ = false;
};

}  // namespace

Instruction Instruction::next_in(const mcontext_t& machine) noexcept {
  constexpr greg_t kDirectionFlag = 0x400;
  const Address at = machine.gregs[REG_RIP];
  Instruction result;
  Decoded decoded;
  if (!decoded.decode(pointer_to(at), ZYDIS_MAX_INSTRUCTION_LENGTH)) return result;
  const ZydisDecodedInstruction& instruction = decoded.instruction;
  result.is_system_call = instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
  const bool repeated = (instruction.attributes & ZYDIS_ATTRIB_HAS_REP) != 0;
  if (!is_plain(instruction) || is_fence(decoded) || (machine.gregs[REG_EFL] & kDirectionFlag) != 0)
    return result;
  for (const ZydisDecodedOperand& operand : std::span(decoded.operands).first(instruction.operand_count)) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type != ZYDIS_MEMOP_TYPE_MEM ||
        operand.mem.segment == ZYDIS_REGISTER_FS || operand.mem.segment == ZYDIS_REGISTER_GS) {
      continue;
    }
    const Address base = operand.mem.base == ZYDIS_REGISTER_RIP ? at + instruction.length
                                                                : value_of(operand.mem.base, machine);
    const Address begin =
        base + value_of(operand.mem.index, machine) * operand.mem.scale + operand.mem.disp.value;
    const Address width = operand.size / 8;
    const Address bytes = repeated ? width * machine.gregs[REG_RCX] : width;
    if (bytes <= 0 || begin <= 0 || width > UINT8_MAX || result.count == result.operands.size()) continue;
    result.operands[result.count++] = {{begin, begin + bytes},
                                       static_cast<std::uint8_t>(repeated ? 0 : width),
                                       (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0};
  }
  return result;
}

LoadUse use_of_load(std::uintptr_t instruction) {
  constexpr int kMaxDistance = 24;
  Taint taint;
  for (int distance = 0; distance < kMaxDistance; ++distance) {
    const std::optional<Decoded> decoded = decode_at(instruction);
    if (!decoded) break;
    const ZydisInstructionCategory category = decoded->instruction.meta.category;
    if (category == ZYDIS_CATEGORY_RET) return taint.is_returned() ? LoadUse::returned : LoadUse::other;
    if (category == ZYDIS_CATEGORY_CALL) {
      taint.pass_call();
    } else if (taint.pass(*decoded) && category == ZYDIS_CATEGORY_COND_BR) {
      std::set<std::uintptr_t> path;
      std::set<std::uintptr_t> seen;
      return reaches_loop(instruction, path, seen) ? LoadUse::tested_in_loop : LoadUse::tested;
    }
    instruction += decoded->instruction.length;
    if (category != ZYDIS_CATEGORY_UNCOND_BR) continue;
    if (decoded->operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) break;
    instruction += decoded->operands[0].imm.value.s;
  }
  return LoadUse::other;
}

}  // namespace transom::races
