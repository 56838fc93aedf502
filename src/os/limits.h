// The limits that the system sets this process, in the words of the commands that change them.
#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <string>

namespace transom {

/// RLIM_INFINITY if there is none.
rlim_t soft_limit(int resource) noexcept;

/// False if a file of that size would raise SIGXFSZ.
bool file_size_allowed(std::uint64_t bytes) noexcept;

/// The text for an `errno` of open, mmap or ftruncate, with the limit that it stands for.
std::string shortage_text(int error);
/// The same for pthread_create, which has one code for all.
std::string thread_shortage_text(int error);

}  // namespace transom
