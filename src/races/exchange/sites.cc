#include "races/exchange/sites.h"

#include <cerrno>

#include "base/text.h"
#include "os/image.h"
#include "races/model/shape.h"
#include "stack/locate.h"

namespace transom::races {
namespace {

constexpr int kOffsetBits = 40;

}  // namespace

struct Sites::Record {
  std::array<std::uint64_t, kMaxFrames> frames;  ///< A library's code, and an offset.
  FixedText<64> in_program;                      ///< For a rank that runs another program.
};

const std::size_t Sites::kArchiveBytes = (kMaxStacks + 1) * sizeof(Record);

const std::vector<Sites::Library>& Sites::libraries() {
  if (loads_ == Image::loads()) return libraries_;
  loads_ = Image::loads();
  libraries_.clear();
  Image::for_each([&](const Image& image) {
    const std::string_view file = libraries_.empty() ? program_invocation_name : image.file;
    const std::string name(file.substr(file.rfind('/') + 1));
    Bounds memory{INT64_MAX, 0};
    for (const Elf64_Phdr& segment : image.segments) {
      const auto begin = static_cast<Address>(image.base + segment.p_vaddr);
      if (segment.p_type == PT_LOAD)
        memory = {std::min(memory.begin, begin),
                  std::max(memory.end, begin + static_cast<Address>(segment.p_memsz))};
    }
    libraries_.push_back({name, (hash(name) >> kOffsetBits) | 1, memory, image.base});
  });
  return libraries_;
}

void Sites::publish(StackId site) {
  while (published_ < static_cast<std::uint32_t>(site)) {
    const std::vector<Library>& all = libraries();
    Record record{};
    std::size_t count = 0;
    bool has_left_checker = false;
    for (const std::uintptr_t frame : stack_of(static_cast<StackId>(++published_))) {
      const auto at = static_cast<Address>(frame);
      const auto library = std::ranges::find_if(
          all, [&](const Library& one) { return one.memory.begin <= at && at < one.memory.end; });
      if (library == all.end()) continue;
      // The checker may also be what has called the program, in a parallel region.
      const bool is_checker = intersect(library->memory, {address_of(&abi), address_of(&abi + 1)});
      if (is_checker && has_left_checker) break;
      has_left_checker = !is_checker;
      record.frames.at(count++) = library->code << kOffsetBits | (frame - library->base);
      if (library == all.begin() && record.in_program.view().empty())
        record.in_program = FixedText<64>::of(concat(library->name, '+', Hex{frame - library->base}));
    }
    store(board_.archive() + published_ * sizeof record, record);
  }
}

const std::string& Sites::name(int rank, StackId site) {
  std::string& known = names_[{rank, site}];
  if (!known.empty()) return known;
  if (site == StackId::none) return known = "unknown";
  if (rank == rank_) publish(site);
  Record record{};
  board_.read_archive(rank, static_cast<std::size_t>(site) * sizeof record,
                      std::as_writable_bytes(std::span(&record, 1)));
  Stack stack;
  for (const std::uint64_t frame : record.frames) {
    const auto library = std::ranges::find(libraries(), frame >> kOffsetBits, &Library::code);
    if (library != libraries_.end())
      stack.push_back(library->base + (frame & ((std::uint64_t{1} << kOffsetBits) - 1)));
  }
  known = locate(number_of(std::move(stack))).site;
  if (known.empty()) known = record.in_program.view();
  if (known.empty()) known = "unknown";
  return known;
}

}  // namespace transom::races
