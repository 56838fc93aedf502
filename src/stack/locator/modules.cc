#include "stack/locator/modules.h"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>

#include <filesystem>
#include <memory>
#include <utility>

#include "base/text.h"

namespace transom::locator {
namespace {

constexpr std::size_t kMaxUnwound = 128;
#ifdef __x86_64__
constexpr int kStackPointer = 7;
#else
constexpr int kStackPointer = 31;  // On aarch64.
#endif

constexpr Dwfl_Callbacks kFiles{dwfl_linux_proc_find_elf, dwfl_standard_find_debuginfo, nullptr, nullptr};

const Snapshot& snapshot_in(void* unwinding) { return **static_cast<const Snapshot**>(unwinding); }

/// The process seems to have one thread, which is that of the snapshot at hand.
constexpr pid_t kOnlyThread = 1;
constexpr Dwfl_Thread_Callbacks kThreads{
    .next_thread = [](Dwfl* /*dwfl*/, void* unwinding, void** state) -> pid_t {
      return std::exchange(*state, unwinding) == nullptr ? kOnlyThread : 0;
    },
    .get_thread = nullptr,
    .memory_read =
        [](Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* result, void* unwinding) {
          const std::optional<std::uint64_t> word = snapshot_in(unwinding).word(address);
          *result = word.value_or(0);
          return word.has_value();
        },
    .set_initial_registers =
        [](Dwfl_Thread* thread, void* unwinding) {
          const Snapshot& snapshot = snapshot_in(unwinding);
          dwfl_thread_state_register_pc(thread, snapshot.pc);
          const auto& registers = snapshot.registers;
          return (registers.empty() ||
                  dwfl_thread_state_registers(thread, 0, registers.size(), registers.data())) &&
                 dwfl_thread_state_registers(thread, kStackPointer, 1, &snapshot.sp);
        },
    .detach = nullptr,
    .thread_detach = nullptr};

int add_address(Dwfl_Frame* frame, void* data) {
  auto& addresses = *static_cast<std::vector<std::uint64_t>*>(data);
  Dwarf_Addr pc = 0;
  bool interrupted = false;
  if (!dwfl_frame_pc(frame, &pc, &interrupted)) return DWARF_CB_ABORT;
  addresses.push_back(interrupted ? pc : pc - 1);
  return addresses.size() < kMaxUnwound ? DWARF_CB_OK : DWARF_CB_ABORT;
}

std::string last_part(const std::string& path) { return std::filesystem::path(path).filename(); }

/// Looks through the units itself, since libdw's index of them is missing from what Clang compiles.
std::string line_at(Dwfl_Module* module, Dwarf_Addr address) {
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit == nullptr || dwarf_haspc(unit, address - bias) <= 0) {
    unit = dwfl_module_nextcu(module, nullptr, &bias);
    while (unit != nullptr && dwarf_haspc(unit, address - bias) <= 0)
      unit = dwfl_module_nextcu(module, unit, &bias);
  }
  Dwarf_Line* row = unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr;
  const char* source = dwarf_linesrc(row, nullptr, nullptr);
  int line = 0;
  return source != nullptr && dwarf_lineno(row, &line) == 0 && line != 0
             ? concat(last_part(source), ':', line)
             : "";
}

/// Without its parameters.
std::string demangled(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(
      std::string_view(symbol).starts_with("_Z") ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                                                 : nullptr,
      std::free);
  const std::string text = name ? name.get() : symbol;
  const std::size_t last_scope = text.rfind(")::");  // As of "(anonymous namespace)".
  return text.substr(0, text.find('(', last_scope != std::string::npos ? last_scope : 0));
}

}  // namespace

Modules::Modules(pid_t process) : dwfl_(dwfl_begin(&kFiles)) {
  dwfl_linux_proc_report(dwfl_, process);
  dwfl_report_end(dwfl_, nullptr, nullptr);
}

std::vector<std::uint64_t> Modules::unwind(const Snapshot& snapshot) {
  if (std::exchange(unwinding_, &snapshot) == nullptr)
    dwfl_attach_state(dwfl_, nullptr, kOnlyThread, &kThreads, static_cast<void*>(&unwinding_));
  std::vector<std::uint64_t> addresses;
  dwfl_getthread_frames(dwfl_, kOnlyThread, add_address, &addresses);
  return addresses;
}

std::string Modules::file_at(std::uint64_t address) const {
  const char* file = dwfl_module_info(dwfl_addrmodule(dwfl_, address), nullptr, nullptr, nullptr, nullptr,
                                      nullptr, nullptr, nullptr);
  return file != nullptr ? file : "";
}

std::string Modules::function_at(std::uint64_t address) const {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name = dwfl_module_addrinfo(dwfl_addrmodule(dwfl_, address), address, &offset, &symbol, nullptr,
                                          nullptr, nullptr);
  return name != nullptr && offset < symbol.st_size ? name : "";
}

std::string Modules::site_at(std::uint64_t address) const {
  Dwfl_Module* module = dwfl_addrmodule(dwfl_, address);
  if (module == nullptr) return {};
  if (std::string line = line_at(module, address); !line.empty()) return line;
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* function = dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  if (function != nullptr && offset < symbol.st_size) return concat(demangled(function), '+', Hex{offset});
  Dwarf_Addr bias = 0;  // So that addr2line takes the offset.
  if (dwfl_module_getelf(module, &bias) == nullptr || file_at(address).ends_with("(deleted)"))
    dwfl_module_info(module, nullptr, &bias, nullptr, nullptr, nullptr, nullptr, nullptr);
  return concat(last_part(file_at(address)), '+', Hex{address - bias});
}

}  // namespace transom::locator
