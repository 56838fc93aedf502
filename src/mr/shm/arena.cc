#include "mr/shm/arena.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fstream>

#include "base/error.h"
#include "base/random.h"
#include "mr/shm/segment.h"
#include "os/limits.h"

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

/// Opening a file through /proc takes the right to trace its owner. Nobody has that over a process that is
/// not dumpable, nor from a user namespace beside its own.
bool may_be_traced() noexcept {
  constexpr ino_t kFirstUserNamespace = 0xeffffffd;
  struct stat users {};
  const bool contained = ::stat("/proc/self/ns/user", &users) == 0 ? users.st_ino != kFirstUserNamespace
                                                                   : ::access("/proc/self", F_OK) != 0;
  return !contained && ::prctl(PR_GET_DUMPABLE) == 1;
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

Place Block::place_around(std::uint64_t offset, std::uint64_t bytes) const noexcept {
  // A shorter place would be taken for a slab's.
  const std::uint64_t length = std::max<std::uint64_t>(bytes, Arena::kLargestInSlab + 1);
  if (place_.bytes <= length || place_.segment()) return place_;
  const std::uint64_t start = std::min(offset, place_.bytes - length);
  const std::uint64_t before = start % page_bytes();
  return {place_.offset + start - before, before + length};
}

Arena::Arena() : name_{.process = ::getpid(), .token = random_word()} {
  open();
  std::byte* header = cut(kCacheLine).data;
  store(header, ArenaHeader{name_.token, address_of(header)});
}

/// Gets the first slab, whose kind names the arena.
void Arena::open() {
  const auto open_file = [this] {
    if (!file_size_allowed(kSlabBytes)) return false;
    File file(::memfd_create("transom", MFD_CLOEXEC));
    if (file.get() < 0) return false;
    ::fchmod(file.get(), S_IRUSR | S_IWUSR);
    name_.file = file_.emplace(std::move(file)).get();
    return true;
  };
  if (may_be_traced() && open_file()) return;
  if (std::optional<Segment> segment = create_segment(kSlabBytes, name_.token)) {
    name_.file = ~segment->id;
    return add_slab({std::move(segment->mapping), 0});
  }
  open_file();
}

Arena::Pages Arena::extend_file(std::uint64_t bytes, bool reserve) {
  const std::uint64_t taken = round_up(bytes, kSlabBytes);
  const std::uint64_t offset = gaps_.find(taken);
  const std::uint64_t end = offset + taken;
  if (!file_ || (end > file_bytes_ && !file_size_allowed(end))) return {};
  if ((end > file_bytes_ && ::ftruncate(file_->get(), static_cast<off_t>(end)) != 0) ||
      (reserve && ::fallocate(file_->get(), 0, static_cast<off_t>(offset), static_cast<off_t>(bytes)) != 0)) {
    fail(Errc::no_memory, "cannot get ", bytes, " bytes of shared memory: ", system_error_text());
  }
  file_bytes_ = std::max(file_bytes_, end);
  Pages pages{Mapping(file_->get(), offset, bytes), offset};
  gaps_.take(offset, taken);
  return pages;
}

Arena::Pages Arena::extend(std::uint64_t bytes, Use use) {
  if (name_.file == ArenaName::kPrivate) return {};
  Pages pages = extend_file(bytes, use != Use::sparse_block && must_reserve());
  if (pages.mapping.data() != nullptr || (use == Use::block && !segments_plentiful())) return pages;
  std::optional<Segment> segment = create_segment(bytes, name_.token);
  return segment ? Pages{std::move(segment->mapping), Place::of_segment(segment->id)} : Pages{};
}

void Arena::add_slab(Pages pages) {
  if (pages.mapping.data() == nullptr) {
    pages.mapping = Mapping(kSlabBytes);  // This names the limit, if it is that on address space.
    if (name_.file != ArenaName::kPrivate) {
      fail(Errc::no_memory, "cannot get more shared memory: the host has no segment left (kernel.shmmni)",
           file_ ? concat(", and a file will not do: ", shortage_text(EFBIG)) : "");
    }
  }
  slabs_.push_back(std::move(pages.mapping));
  slab_offset_ = pages.offset;
  slab_used_ = 0;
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
    add_slab(extend(kSlabBytes, Use::slab));
    start = 0;
  }
  slab_used_ = start + bytes;
  return {slabs_.back().data() + start, slab_offset_ + start};
}

Block Arena::allocate(std::uint64_t bytes) {
  if (bytes > kLargestInSlab) return allocate_large(bytes, Use::block);
  const std::lock_guard lock(mutex_);
  const Piece piece = cut(size_in_slab(bytes));
  Block block;
  block.data_ = piece.data;
  block.place_ = {piece.offset, size_in_slab(bytes)};
  block.arena_ = this;
  return block;
}

Block Arena::allocate_large(std::uint64_t bytes, Use use) {
  check_plausible(bytes);
  const std::lock_guard lock(mutex_);
  Pages pages = extend(bytes, use);
  if (pages.mapping.data() == nullptr) return allocate_private(bytes);
  Block block;
  block.mapping_ = std::move(pages.mapping);
  block.data_ = block.mapping_.data();
  block.place_ = {pages.offset, bytes};
  block.arena_ = this;
  return block;
}

Block Arena::allocate_sparse(std::uint64_t bytes) {
  Block block = allocate_large(bytes, Use::sparse_block);
  if (block.place().bytes == 0) name_.file = ArenaName::kPrivate;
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

void Arena::unshare(const Block& block) const noexcept {
  const Place place = block.place_;
  if (!file_ || place.segment()) return;
  const std::uint64_t before = place.offset % kSlabBytes;
  const std::uint64_t bytes = place.bytes <= kLargestInSlab ? kSlabBytes : place.bytes;
  std::byte* start = block.data_ - before;
  // Failing that, a store had better fault in the child than reach the parent.
  if (::mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file_->get(),
             static_cast<off_t>(place.offset - before)) == MAP_FAILED) {
    ::mprotect(start, bytes, PROT_READ);
  }
}

void Arena::release(const Block& block) noexcept {
  const Place place = block.place_;
  if (place.bytes <= kLargestInSlab) {
    const std::lock_guard lock(mutex_);
    idle_[std::countr_zero(place.bytes)].push_back({block.data_, place.offset});
    return;
  }
  // The hole returns the pages, and makes them read as zeros for the next block.
  const std::uint64_t taken = round_up(place.bytes, kSlabBytes);
  if (place.segment() || !file_ ||
      ::fallocate(file_->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(place.offset),
                  static_cast<off_t>(taken)) != 0) {
    return;
  }
  const std::lock_guard lock(mutex_);
  gaps_.give_back(place.offset, taken);
}

}  // namespace transom::mr
