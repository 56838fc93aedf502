#include "datatype/cursor.h"

#include <algorithm>

#include "datatype/kernels.h"

namespace transom {
namespace {

/// Unsigned, for the step past the last block: its stride may be anything.
template <class Length>
[[gnu::noinline]] void copy_blocks(std::uint64_t to, std::uint64_t to_stride, std::uint64_t from,
                                   std::uint64_t from_stride, std::uint64_t count, Length length) noexcept {
  do {
    std::memmove(pointer_to(static_cast<Address>(to)), pointer_to(static_cast<Address>(from)), length);
    to += to_stride;
    from += from_stride;
  } while (--count != 0);
}

/// Copies as many blocks as `run` has, of its length. The common lengths get loops of their own, with no
/// call per block.
[[gnu::always_inline]] inline void copy_run(Address to, std::int64_t to_stride, Address from,
                                            std::int64_t from_stride, const Run& run) noexcept {
  if (run.count == 1) return copy_bytes(pointer_to(to), pointer_to(from), run.length);
  const auto with = [&](auto length) { copy_blocks(to, to_stride, from, from_stride, run.count, length); };
  switch (run.length) {
    case 1: return with(std::integral_constant<std::size_t, 1>{});
    case 2: return with(std::integral_constant<std::size_t, 2>{});
    case 4: return with(std::integral_constant<std::size_t, 4>{});
    case 8: return with(std::integral_constant<std::size_t, 8>{});
    case 16: return with(std::integral_constant<std::size_t, 16>{});
    default: return with(run.length);
  }
}

}  // namespace

void gather(const Run& run, Address base, std::byte* to) noexcept {
  copy_run(address_of(to), static_cast<std::int64_t>(run.length), base + run.offset, run.stride, run);
}

void scatter(const Run& run, Address base, const std::byte* from) noexcept {
  copy_run(base + run.offset, run.stride, address_of(from), static_cast<std::int64_t>(run.length), run);
}

inline Cursor::Level::Level(const Layout& body, const Spacing& all) noexcept
    : layout(&body),
      copies(all),
      first(body.loops.empty() ? body.runs.data() : nullptr),
      run(body.runs.data()),
      loop(body.loops.data()) {
  find_stop();
}

inline bool Cursor::Level::next_copy() noexcept {
  if (copies.count <= 1) return false;
  --copies.count;
  copies.offset += copies.stride;
  return true;
}

inline void Cursor::Level::find_stop() noexcept {
  const bool more = loop != std::to_address(layout->loops.end());
  stop = layout->runs.data() + (more ? loop->position : layout->runs.size());
}

Cursor::Cursor(const Buffer& buffer) noexcept {
  const Layout& layout = *buffer.layout;
  if (layout.size == 0 || buffer.count == 0) return;
  const Run* run = layout.sole_run();
  if (const auto whole = run != nullptr ? run->repeated(buffer.count, layout.extent) : std::nullopt) {
    run_ = *whole;
    run_.offset += buffer.address;
    return;
  }
  const Spacing items{buffer.address, layout.extent, buffer.count};
  const Loop* loop = layout.sole_loop();
  const auto copies = loop != nullptr ? loop->copies.within(items) : std::nullopt;
  level_ = copies ? Level(*loop->body, *copies) : Level(layout, items);
  next_run();
}

/// Enters, repeats and leaves loops until a run comes next. False at the end of the buffer.
[[gnu::noinline]] bool Cursor::find_run() noexcept {
  do {
    if (level_.loop != std::to_address(level_.layout->loops.end())) {
      const Loop& loop = *level_.loop++;
      level_.find_stop();
      outer_.push_back(level_);
      level_ = {*loop.body,
                {level_.copies.offset + loop.copies.offset, loop.copies.stride, loop.copies.count}};
    } else if (level_.next_copy()) {
      level_ = {*level_.layout, level_.copies};
    } else if (!outer_.empty()) {
      level_ = outer_.back();
      outer_.pop_back();
    } else {
      return false;
    }
  } while (level_.run == level_.stop);
  return true;
}

inline void Cursor::next_run() noexcept {
  if (level_.run == level_.stop) {
    if (level_.first != nullptr && level_.next_copy()) {
      level_.run = level_.first;
    } else if (level_.layout == nullptr || !find_run()) {
      return;
    }
  }
  run_ = *level_.run++;
  run_.offset += level_.copies.offset;
}

inline void Cursor::drop_blocks(std::uint64_t blocks) noexcept {
  used_ = 0;
  run_.count -= blocks;
  if (run_.count == 0) return next_run();
  run_.offset = run_.block(blocks);
}

Run Cursor::take(std::uint64_t limit) noexcept {
  if (used_ != 0 || limit < run_.length) {
    const Run part{address(), std::min(limit, contiguous()), 0, 1};
    used_ += part.length;
    if (used_ == run_.length) drop_blocks(1);
    return part;
  }
  Run blocks = run_;
  if (limit < run_.bytes()) blocks.count = limit / run_.length;
  drop_blocks(blocks.count);
  return blocks;
}

/// Calls `move(run, packed)` for each run of the next `bytes`, with its place in the packed memory.
template <class Byte, class Move>
void Cursor::walk(Byte* packed, std::uint64_t bytes, const Move& move) noexcept {
  while (bytes != 0) {
    std::uint64_t moved = run_.bytes();
    if (used_ == 0 && moved <= bytes) [[likely]] {
      move(run_, packed);
      next_run();
    } else {
      const Run part = take(bytes);
      move(part, packed);
      moved = part.bytes();
    }
    packed += moved;
    bytes -= moved;
  }
}

void Cursor::skip(std::uint64_t bytes) noexcept {
  while (bytes != 0) bytes -= take(bytes).bytes();
}

[[gnu::flatten]] void Cursor::pack(std::byte* to, std::uint64_t bytes) noexcept {
  walk(to, bytes, [](const Run& run, std::byte* packed) { gather(run, 0, packed); });
}

[[gnu::flatten]] void Cursor::unpack(const std::byte* from, std::uint64_t bytes) noexcept {
  walk(from, bytes, [](const Run& run, const std::byte* packed) { scatter(run, 0, packed); });
}

Chunk::Chunk(Cursor& cursor, std::uint64_t limit) noexcept {
  for (; bytes_ < limit && count_ < kMaxRuns; ++count_) {
    runs_[count_] = cursor.take(limit - bytes_);
    bytes_ += runs_[count_].bytes();
  }
}

std::uint64_t Chunk::limit_for(Element element, std::uint64_t bytes) noexcept {
  const std::size_t element_bytes = kernels_for(element).element_bytes;
  // MPI_SHORT_INT has a hole, so its runs end inside elements, and the chunk must not run out of them.
  if (element == Element::short_int) bytes = std::min(bytes, kMaxRuns / 2 * element_bytes);
  return bytes - bytes % element_bytes;
}

void copy(const Buffer& to, const Buffer& from, std::uint64_t bytes) noexcept {
  if (from.contiguous() && to.contiguous())
    return copy_bytes(pointer_to(to.start()), pointer_to(from.start()), bytes);
  if (from.contiguous()) return Cursor(to).unpack(pointer_to(from.start()), bytes);
  if (to.contiguous()) return Cursor(from).pack(pointer_to(to.start()), bytes);
  Cursor source(from);
  for (Cursor destination(to); bytes != 0;) {
    const Run run = destination.take(bytes);
    if (run.count == 1) {
      source.pack(pointer_to(run.offset), run.length);
    } else if (source.contiguous() == run.length && source.rows(run.length).count >= run.count) {
      const Run alike = source.take(run.bytes());
      copy_run(run.offset, run.stride, alike.offset, alike.stride, run);
    } else {
      for (std::uint64_t i = 0; i < run.count; ++i) source.pack(pointer_to(run.block(i)), run.length);
    }
    bytes -= run.bytes();
  }
}

}  // namespace transom
