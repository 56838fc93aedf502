#include "osc/hangs/digest.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "os/pages.h"

namespace transom::osc {

std::optional<std::uint64_t> digest_of(Address begin, std::uint64_t bytes) {
  const std::uint64_t page = page_bytes();
  const pid_t self = ::getpid();
  std::string copy(page, '\0');
  std::uint64_t digest = 0;
  for (std::uint64_t done = 0, length = 0; done < bytes; done += length) {
    if (done >= kDigestedEnd && bytes - done > kDigestedEnd) done = bytes - kDigestedEnd;
    const std::uint64_t skew = (begin + done) % page;
    std::byte* from = pointer_to(begin) + done;
    length = std::min(page - skew, bytes - done);
    unsigned char resident = 0;
    if (::mincore(from - skew, page, &resident) != 0 || (resident & 1) == 0) continue;
    const iovec there{from, length};
    const iovec here{copy.data(), length};
    if (::process_vm_readv(self, &here, 1, &there, 1, 0) >= 0) {
      digest = 31 * digest + std::hash<std::string_view>()({copy.data(), length});
    } else if (errno != EFAULT) {
      return std::nullopt;
    }
  }
  return digest;
}

}  // namespace transom::osc
