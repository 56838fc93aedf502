#include "osc/cursor.h"

#include <algorithm>

#include "osc/kernels.h"

namespace transom::osc {
namespace {

template <class Length>
void copy_blocks(Address to, std::int64_t to_stride, Address from, std::int64_t from_stride, Length length,
                 std::uint64_t count) noexcept {
  // Never a step past the last block: the stride of a single one may be anything.
  for (std::int64_t i = 0; i < static_cast<std::int64_t>(count); ++i) {
    std::memmove(pointer_to(to + i * to_stride), pointer_to(from + i * from_stride), length);
  }
}

/// The common lengths get loops of their own, with no call per block.
void copy_strided(Address to, std::int64_t to_stride, Address from, std::int64_t from_stride,
                  const Run& run) noexcept {
  const auto with = [&](auto length) { copy_blocks(to, to_stride, from, from_stride, length, run.count); };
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
  copy_strided(address_of(to), static_cast<std::int64_t>(run.length), base + run.offset, run.stride, run);
}

void scatter(const Run& run, Address base, const std::byte* from) noexcept {
  copy_strided(base + run.offset, run.stride, address_of(from), static_cast<std::int64_t>(run.length), run);
}

Cursor::Cursor(const Buffer& buffer) noexcept : item_(buffer.address) {
  const Layout& layout = *buffer.layout;
  if (layout.runs.empty() || buffer.count == 0) return;
  const auto whole =
      layout.runs.size() == 1 ? layout.runs.front().repeated(buffer.count, layout.extent) : std::nullopt;
  if (!whole) layout_ = &layout;
  run_ = whole.value_or(layout.runs.front());
  run_.offset += item_;
}

void Cursor::drop_blocks(std::uint64_t blocks) noexcept {
  used_ = 0;
  run_.count -= blocks;
  if (run_.count != 0) {
    run_.offset = run_.block(blocks);
  } else if (layout_ != nullptr) {
    if (++index_ == layout_->runs.size()) {
      index_ = 0;
      item_ += layout_->extent;
    }
    run_ = layout_->runs[index_];
    run_.offset += item_;
  }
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

void Cursor::skip(std::uint64_t bytes) noexcept {
  while (bytes != 0) bytes -= take(bytes).bytes();
}

void Cursor::pack(std::byte* to, std::uint64_t bytes) noexcept {
  for (std::uint64_t done = 0; done < bytes;) {
    const Run run = take(bytes - done);
    gather(run, 0, to + done);
    done += run.bytes();
  }
}

void Cursor::unpack(const std::byte* from, std::uint64_t bytes) noexcept {
  for (std::uint64_t done = 0; done < bytes;) {
    const Run run = take(bytes - done);
    scatter(run, 0, from + done);
    done += run.bytes();
  }
}

Chunk::Chunk(Cursor& cursor, std::uint64_t limit) noexcept {
  for (; bytes_ < limit && count_ < kMostRuns; ++count_) {
    runs_[count_] = cursor.take(limit - bytes_);
    bytes_ += runs_[count_].bytes();
  }
}

std::uint64_t Chunk::limit_for(Element element, std::uint64_t bytes) noexcept {
  const std::size_t element_bytes = kernels_for(element).element_bytes;
  // MPI_SHORT_INT has a hole, so its runs end inside elements, and the chunk must not run out of them.
  if (element == Element::short_int) bytes = std::min(bytes, kMostRuns / 2 * element_bytes);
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
    for (std::uint64_t i = 0; i < run.count; ++i) source.pack(pointer_to(run.block(i)), run.length);
    bytes -= run.bytes();
  }
}

}  // namespace transom::osc
