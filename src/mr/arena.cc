#include "mr/arena.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>

#include "base/error.h"
#include "base/random.h"

namespace transom::mr {
namespace {

std::size_t size_in_slab(std::uint64_t bytes) {
  return std::bit_ceil(std::max<std::size_t>(bytes, kCacheLine));
}

/// Under strict overcommit, touching a shared page that was not reserved may raise SIGBUS.
/// Otherwise pages are left to their first touch, which puts them on the right NUMA node.
bool must_reserve() {
  static const bool strict = std::ifstream("/proc/sys/vm/overcommit_memory").get() == '2';
  return strict;
}

void check_plausible(std::uint64_t bytes) {
  struct sysinfo machine {};
  if (::sysinfo(&machine) == 0 && bytes / machine.mem_unit > machine.totalram + machine.totalswap) {
    fail(Errc::no_memory, "this host does not have ", bytes, " bytes of memory");
  }
}

/// Growing a file beyond this limit would raise SIGXFSZ.
bool file_size_allowed(std::uint64_t bytes) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

File open_nameless() {
  if (!file_size_allowed(Arena::kSlabBytes)) return File(-1);
  File file(::memfd_create("transom", MFD_CLOEXEC));
  if (file.get() >= 0) ::fchmod(file.get(), S_IRUSR | S_IWUSR);
  return file;
}

}  // namespace

Block& Block::operator=(Block&& other) noexcept {
  std::swap(arena_, other.arena_);
  std::swap(data_, other.data_);
  std::swap(place_, other.place_);
  std::swap(mapping_, other.mapping_);
  return *this;
}

Block::~Block() {
  if (arena_ != nullptr) arena_->release(*this);
}

Arena::Arena() : file_(open_nameless()), name_{::getpid(), file_.get(), random_word()} {
  std::byte* header = cut(kCacheLine).data;
  store(header, ArenaHeader{name_.token, address_of(header)});
}

Mapping Arena::extend(std::uint64_t bytes, bool reserve, std::uint64_t& offset) {
  check_plausible(bytes);
  offset = end_;
  if (file_.get() < 0) return Mapping(bytes);
  const std::uint64_t end = end_ + round_up(bytes, kSlabBytes);
  if (!file_size_allowed(end))
    fail(Errc::no_memory, "shared memory would exceed the file size limit (ulimit -f)");
  if (::ftruncate(file_.get(), static_cast<off_t>(end)) != 0 ||
      (reserve && ::fallocate(file_.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(bytes)) != 0)) {
    fail(Errc::no_memory, "cannot get ", bytes, " bytes of shared memory: ", system_error_text());
  }
  Mapping mapping(file_.get(), offset, bytes);
  end_ = end;
  return mapping;
}

Arena::Piece Arena::cut(std::size_t bytes) {
  auto& idle = idle_.at(std::countr_zero(bytes));
  if (!idle.empty()) {
    const Piece piece = idle.back();
    idle.pop_back();
    std::memset(piece.data, 0, bytes);
    return piece;
  }
  std::size_t start = round_up(slab_used_, std::min(bytes, 4 * kKiB));
  if (!within(start, bytes, kSlabBytes)) {
    std::uint64_t offset = 0;
    slabs_.push_back(extend(kSlabBytes, must_reserve(), offset));
    slab_offset_ = offset;
    start = 0;
  }
  slab_used_ = start + bytes;
  return {slabs_.back().data() + start, slab_offset_ + start};
}

Block Arena::allocate(std::uint64_t bytes, bool sparse) {
  const std::lock_guard lock(mutex_);
  Block block;
  if (bytes <= kLargestInSlab) {
    const Piece piece = cut(size_in_slab(bytes));
    block.data_ = piece.data;
    block.place_ = {piece.offset, size_in_slab(bytes)};
  } else {
    block.mapping_ = extend(bytes, !sparse && must_reserve(), block.place_.offset);
    block.data_ = block.mapping_.data();
    block.place_.bytes = bytes;
  }
  block.arena_ = this;
  return block;
}

Block Arena::allocate_private(std::uint64_t bytes) {
  if (bytes <= kLargestInSlab) return allocate(bytes);
  check_plausible(bytes);
  Block block;
  block.mapping_ = Mapping(bytes);
  block.data_ = block.mapping_.data();
  return block;
}

void Arena::release(const Block& block) noexcept {
  const Place place = block.place_;
  if (place.bytes <= kLargestInSlab) {
    const std::lock_guard lock(mutex_);
    idle_[std::countr_zero(place.bytes)].push_back({block.data_, place.offset});
  } else if (file_.get() >= 0) {
    ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(place.offset),
                static_cast<off_t>(round_up(place.bytes, kSlabBytes)));
  }
}

}  // namespace transom::mr
