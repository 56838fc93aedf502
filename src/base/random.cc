#include "base/random.h"

#include <sys/random.h>

#include <cerrno>
#include <fstream>

#include "base/error.h"

namespace transom {

std::uint64_t random_word() {
  std::uint64_t word = 0;
  while (::getrandom(&word, sizeof word, 0) != sizeof word) {
    if (errno == EINTR) continue;
    // A filter of system calls may refuse that one.
    if (std::ifstream("/dev/urandom").read(reinterpret_cast<char*>(&word), sizeof word)) break;
    fail(Errc::setup, "neither getrandom nor /dev/urandom works: ", system_error_text());
  }
  return word;
}

}  // namespace transom
