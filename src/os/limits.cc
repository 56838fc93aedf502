#include "os/limits.h"

#include <cerrno>
#include <system_error>

#include "base/bytes.h"
#include "base/text.h"

namespace transom {
namespace {

/// Empty if there is no limit.
std::string describe(int resource, const char* option, rlim_t unit, const char* units) {
  const rlim_t limit = soft_limit(resource);
  if (limit == RLIM_INFINITY) return {};
  return concat("; this rank's limit is ", limit / unit, ' ', units, " (ulimit ", option, ')');
}

std::string memory_limits() {
  return describe(RLIMIT_AS, "-v", kKiB, "KiB of address space") +
         describe(RLIMIT_DATA, "-d", kKiB, "KiB of data");
}

}  // namespace

rlim_t soft_limit(int resource) noexcept {
  rlimit limit{};
  return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool file_size_allowed(std::uint64_t bytes) noexcept { return bytes <= soft_limit(RLIMIT_FSIZE); }

std::string shortage_text(int error) {
  std::string text = std::generic_category().message(error);
  switch (error) {
    case EMFILE: return text + describe(RLIMIT_NOFILE, "-n", 1, "open files");
    case ENFILE: return text + "; see fs.file-max";
    case EFBIG: return text + describe(RLIMIT_FSIZE, "-f", kKiB, "KiB for a file");
    case EAGAIN: return text + describe(RLIMIT_MEMLOCK, "-l", kKiB, "KiB of locked memory");
    case ENOMEM: {
      const std::string limits = memory_limits();
      return text + (limits.empty() ? "; see vm.max_map_count" : limits);
    }
    default: return text;
  }
}

std::string thread_shortage_text(int error) {
  return std::generic_category().message(error) + describe(RLIMIT_NPROC, "-u", 1, "threads for its user") +
         memory_limits() + "; see also pids.max of its cgroup";
}

}  // namespace transom
