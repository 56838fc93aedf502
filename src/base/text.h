#pragma once

#include <cstdint>
#include <sstream>
#include <string>

namespace transom {

/// Prints as 0x1f.
struct Hex {
  std::uint64_t value;

  friend std::ostream& operator<<(std::ostream& out, Hex hex) {
    return out << "0x" << std::hex << hex.value << std::dec;
  }
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

}  // namespace transom
