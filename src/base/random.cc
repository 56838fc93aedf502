#include "base/random.h"

#include <sys/random.h>

#include <cerrno>

#include "base/error.h"

namespace transom {

std::uint64_t random_word() {
  std::uint64_t word = 0;
  while (::getrandom(&word, sizeof word, 0) != sizeof word) {
    if (errno != EINTR) fail(Errc::setup, "getrandom failed: ", system_error_text());
  }
  return word;
}

}  // namespace transom
