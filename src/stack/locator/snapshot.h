// Reads another process's memory and registers, without its noticing.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace transom::locator {

/// Reads nothing where the kernel does not allow it.
class Memory {
 public:
  explicit Memory(pid_t process);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  /// Returns the number of bytes, which is short where a mapping ends.
  [[nodiscard]] std::size_t read(std::uint64_t address, std::span<std::byte> to) const;
  [[nodiscard]] std::optional<std::uint64_t> word(std::uint64_t address) const;
  /// A short string.
  [[nodiscard]] std::string text(std::uint64_t address) const;

 private:
  int file_;
};

/// A thread at one instant.
struct Snapshot {
  /// A thread that is blocked in the kernel is left alone, and only two of its registers are known. One that
  /// runs is stopped while its stack is copied.
  static std::optional<Snapshot> take(const Memory& memory, pid_t process, pid_t thread);

  /// From the copy of the stack, or else as it is now.
  [[nodiscard]] std::optional<std::uint64_t> word(std::uint64_t address) const;

  const Memory* memory;
  std::uint64_t pc = 0;
  std::uint64_t sp = 0;
  std::vector<std::uint64_t> registers{};  ///< In DWARF's order; may be empty.
  std::vector<std::byte> stack{};
};

}  // namespace transom::locator
