#include "host/types/datatypes.h"

#include <algorithm>

#include "host/support/errors.h"
#include "host/types/basic_types.h"
#include "host/types/contents.h"

namespace transom::host {
namespace {

int drop_layout(MPI_Datatype /*type*/, int /*keyval*/, void* layout, void* /*state*/) {
  delete static_cast<LayoutPtr*>(layout);
  return MPI_SUCCESS;
}

/// Null if the datatype has no layout under that key.
const LayoutPtr* attached(MPI_Datatype type, int keyval) {
  LayoutPtr* layout = nullptr;
  int found = 0;
  if (!plausible(type, MPI_DATATYPE_NULL) || PMPI_Type_get_attr(type, keyval, &layout, &found) != MPI_SUCCESS)
    fail(Errc::type, "the datatype is not valid");
  return found != 0 ? layout : nullptr;
}

const LayoutPtr& attach(MPI_Datatype type, int keyval, LayoutPtr layout) {
  auto owner = std::make_unique<LayoutPtr>(std::move(layout));
  check(PMPI_Type_set_attr(type, keyval, owner.get()), "MPI_Type_set_attr");
  return *owner.release();
}

/// The indices that an array datatype takes in one dimension: blocks from `first` on, `period` apart.
struct Dimension {
  std::int64_t size;
  std::int64_t first;
  std::int64_t block;
  std::int64_t period;
};

void add_array(LayoutBuilder& builder, LayoutPtr slice, std::vector<Dimension> dimensions, int order) {
  if (order == MPI_ORDER_C) std::reverse(dimensions.begin(), dimensions.end());
  for (const auto& [size, first, block, period] : dimensions) {
    LayoutBuilder wider;
    const std::int64_t step = slice->extent;
    if (block > 0 && first < size) {
      const std::int64_t whole = size - first >= block ? (size - first - block) / period + 1 : 0;
      const std::int64_t rest = first + whole * period;
      wider.add(*slice, first * step, block, period * step, whole);
      if (rest < size) wider.add(*slice, rest * step, size - rest);
    }
    slice = wider.finish(size * step);
  }
  builder.add(*slice, 0, 1);
}

void add_subarray(LayoutBuilder& builder, Contents& contents, const LayoutPtr& item) {
  const int rank = contents.integer();
  const auto sizes = contents.counts(rank);
  const auto subsizes = contents.counts(rank);
  const auto starts = contents.counts(rank);
  std::vector<Dimension> dimensions(rank);
  for (int i = 0; i < rank; ++i) dimensions[i] = {sizes[i], starts[i], subsizes[i], sizes[i]};
  add_array(builder, item, dimensions, contents.integer());
}

void add_darray(LayoutBuilder& builder, Contents& contents, const LayoutPtr& item) {
  std::int64_t processes = contents.integer();
  const int process = contents.integer();
  const int rank = contents.integer();
  const auto sizes = contents.counts(rank);
  const auto distributions = contents.integers(rank);
  const auto arguments = contents.integers(rank);
  const auto grid = contents.integers(rank);
  std::vector<Dimension> dimensions(rank);
  for (int i = 0; i < rank; ++i) {
    processes /= grid[i];  // The process grid is in row-major order, whatever the array's is.
    const std::int64_t coordinate = process / processes % grid[i];
    std::int64_t block = arguments[i];
    if (distributions[i] == MPI_DISTRIBUTE_NONE) {
      dimensions[i] = {sizes[i], 0, sizes[i], sizes[i]};
      continue;
    }
    if (block == MPI_DISTRIBUTE_DFLT_DARG) {
      block = distributions[i] == MPI_DISTRIBUTE_BLOCK ? (sizes[i] + grid[i] - 1) / grid[i] : 1;
    }
    dimensions[i] = {sizes[i], coordinate * block, block, grid[i] * block};
  }
  add_array(builder, item, dimensions, contents.integer());
}

void add_vector(LayoutBuilder& builder, Contents& contents, const Layout& item) {
  const std::int64_t blocks = contents.count();
  const std::int64_t length = contents.count();
  const bool in_items = contents.combiner() == MPI_COMBINER_VECTOR;
  builder.add(item, 0, length, in_items ? contents.count() * item.extent : contents.address(), blocks);
}

/// The four indexed constructors, and struct.
void add_blocks(LayoutBuilder& builder, Contents& contents, const std::vector<LayoutPtr>& items) {
  const int combiner = contents.combiner();
  const bool one_length = combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
  const bool in_items = combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
  const std::int64_t blocks = contents.count();
  if (blocks == 0) return;
  const auto lengths = contents.counts(one_length ? 1 : blocks);
  for (std::int64_t i = 0; i < blocks; ++i) {
    const Layout& item = *items.at(combiner == MPI_COMBINER_STRUCT ? i : 0);
    builder.add(item, in_items ? contents.count() * item.extent : contents.address(),
                lengths[one_length ? 0 : i]);
  }
}

}  // namespace

Datatypes::Datatypes(std::function<bool(MPI_Datatype)> committed) : committed_(std::move(committed)) {
  // Open MPI's handles are addresses. With one multiplier, which of them collide would differ from run to
  // run.
  const auto layouts = named_layouts(committed_);
  while (!std::ranges::all_of(layouts, [this](const auto& one) { return place(one.first, one.second); })) {
    named_.fill({});
    multiplier_ *= kGoldenRatio;
  }
  for (int* keyval : {&keyval_, &part_keyval_}) {
    check(PMPI_Type_create_keyval(copy_nothing, drop_layout, keyval, nullptr), "MPI_Type_create_keyval");
  }
}

bool Datatypes::place(MPI_Datatype type, const LayoutPtr& layout) noexcept {
  Slot& slot = slot_for(type);
  if (slot.layout && slot.type != type) return false;
  slot = {type, layout};
  return true;
}

const Layout& Datatypes::derived(MPI_Datatype type) {
  if (const LayoutPtr* layout = attached(type, keyval_)) return **layout;
  // Setting the attribute twice would free the layout that another thread is using.
  const std::lock_guard lock(mutex_);
  if (const LayoutPtr* layout = attached(type, keyval_)) return **layout;
  if (committed_ && !committed_(type)) fail(Errc::type, "the datatype has not been committed");
  return *attach(type, keyval_, flatten(type));
}

/// A datatype inside another is flattened once, however often it is named there or elsewhere.
LayoutPtr Datatypes::part(MPI_Datatype type) {
  if (named(type) != nullptr) return slot_for(type).layout;
  const LayoutPtr* layout = attached(type, part_keyval_);
  return layout != nullptr ? *layout : attach(type, part_keyval_, flatten(type));
}

LayoutPtr Datatypes::flatten(MPI_Datatype type) {
  Contents contents(type);
  if (contents.predefined()) {
    const int precision = contents.combiner() == MPI_COMBINER_NAMED ? 0 : contents.integer();
    return other_predefined_layout(type, contents.combiner(), precision);
  }
  std::vector<LayoutPtr> items;
  for (MPI_Datatype item : contents.types()) items.push_back(part(item));

  LayoutBuilder builder;
  switch (contents.combiner()) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: builder.add(*items.at(0), 0, 1); break;
    case MPI_COMBINER_CONTIGUOUS: builder.add(*items.at(0), 0, contents.count()); break;
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR: add_vector(builder, contents, *items.at(0)); break;
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT: add_blocks(builder, contents, items); break;
    case MPI_COMBINER_SUBARRAY: add_subarray(builder, contents, items.at(0)); break;
    case MPI_COMBINER_DARRAY: add_darray(builder, contents, items.at(0)); break;
    default:
      fail(Errc::type, "the datatype has a constructor that Transom does not know: ", contents.combiner());
  }
  return builder.finish(extent_of(type));
}

}  // namespace transom::host
