// Random derived datatypes for the model test.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

using Random = std::mt19937_64;

inline int below(Random& random, std::int64_t limit) { return static_cast<int>(random() % limit); }

/// Makes a datatype of exactly so many items, none twice. The same seed gives the same shape,
/// whatever the item.
class TypeMaker {
 public:
  TypeMaker(std::uint64_t seed, MPI_Datatype item) : random_(seed), item_(item) {}
  TypeMaker(const TypeMaker&) = delete;
  TypeMaker& operator=(const TypeMaker&) = delete;
  ~TypeMaker() {
    for (MPI_Datatype& type : made_) MPI_Type_free(&type);
  }

  /// Its bounds are its true bounds, so that copies of it never overlap.
  MPI_Datatype make(int items, int depth) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    if (depth == 0) {
      MPI_Type_contiguous(items, item_, &type);
    } else if (items > 1 && below(random_, 8) == 0) {
      type = two_parts(items, depth);
    } else {
      const int copies = divisor(items);
      type = repeat(make(items / copies, depth - 1), copies);
    }
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    made_.push_back(type);
    MPI_Type_get_true_extent(type, &lower, &extent);
    MPI_Type_create_resized(type, lower, extent, &type);
    MPI_Type_commit(&type);
    return made_.emplace_back(type);
  }

  MPI_Datatype make_blocks(const std::vector<int>& starts, int length) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(static_cast<int>(starts.size()), length, starts.data(), item_, &type);
    MPI_Type_commit(&type);
    return made_.emplace_back(type);
  }

  int divisor(int number) {
    for (int tries = 0; tries < 8; ++tries) {
      const int candidate = 1 + below(random_, std::min(number, 12));
      if (number % candidate == 0) return below(random_, 2) == 0 ? candidate : number / candidate;
    }
    return 1;
  }

 private:
  static MPI_Aint bound(MPI_Datatype type, bool upper) {
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    return upper ? lower + extent : lower;
  }

  /// The second lies below the first.
  MPI_Datatype two_parts(int items, int depth) {
    const int first = 1 + below(random_, items - 1);
    std::vector<MPI_Datatype> parts{make(first, depth - 1)};
    parts.push_back(make(items - first, depth - 1));
    const std::vector<int> ones{1, 1};
    const std::vector<MPI_Aint> offsets{0, bound(parts[0], false) - bound(parts[1], true)};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(2, ones.data(), offsets.data(), parts.data(), &type);
    return type;
  }

  MPI_Datatype repeat(MPI_Datatype part, int copies) {
    const MPI_Aint extent = bound(part, true) - bound(part, false);
    const int length = divisor(copies);
    const int blocks = copies / length;
    const int stride = length + below(random_, 2);
    std::vector<int> starts(blocks);
    for (int i = 0; i < blocks; ++i) starts[i] = (i - 1) * stride;
    std::shuffle(starts.begin(), starts.end(), random_);
    std::vector<MPI_Aint> offsets(blocks);
    for (int i = 0; i < blocks; ++i) offsets[i] = starts[i] * extent;
    const std::vector<int> lengths(blocks, length);
    const int order = below(random_, 2) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;

    MPI_Datatype type = MPI_DATATYPE_NULL;
    switch (below(random_, 9)) {
      case 0: MPI_Type_vector(blocks, length, stride, part, &type); break;
      // Open MPI takes a stride of -1 byte for "the default", and so reports wrong bounds.
      case 1: MPI_Type_create_hvector(blocks, length, -std::max(stride, 2) * extent, part, &type); break;
      case 2: MPI_Type_indexed(blocks, lengths.data(), starts.data(), part, &type); break;
      case 3: MPI_Type_create_hindexed(blocks, lengths.data(), offsets.data(), part, &type); break;
      case 4: MPI_Type_create_indexed_block(blocks, length, starts.data(), part, &type); break;
      case 5: MPI_Type_create_hindexed_block(blocks, length, offsets.data(), part, &type); break;
      case 6: {
        const std::vector<int> whole{blocks + 1, stride};
        const std::vector<int> inner{blocks, length};
        const std::vector<int> corner{1, stride - length};
        MPI_Type_create_subarray(2, whole.data(), inner.data(), corner.data(), order, part, &type);
        break;
      }
      case 7: {
        const std::vector<int> whole{2 * blocks, length};
        const std::vector<int> ways{below(random_, 2) == 0 ? MPI_DISTRIBUTE_CYCLIC : MPI_DISTRIBUTE_BLOCK,
                                    MPI_DISTRIBUTE_NONE};
        const std::vector<int> arguments(2, MPI_DISTRIBUTE_DFLT_DARG);
        const std::vector<int> grid{2, 1};
        MPI_Type_create_darray(2, below(random_, 2), 2, whole.data(), ways.data(), arguments.data(),
                               grid.data(), order, part, &type);
        break;
      }
      default: MPI_Type_contiguous(copies, part, &type); MPI_Type_dup(made_.emplace_back(type), &type);
    }
    return type;
  }

  Random random_;
  MPI_Datatype item_;
  std::vector<MPI_Datatype> made_;
};

/// Where the items of a buffer lie, and how to describe that to MPI.
struct Shape {
  /// Blocks with gaps of one item and of two in turn.
  Shape(std::uint64_t any_seed, int block_items, int blocks)
      : seed(any_seed), depth(0), count(blocks == 1 ? block_items : 1), starts(blocks) {
    places.resize(static_cast<std::size_t>(blocks) * block_items);
    auto block = places.begin();
    for (int i = 0; i < blocks; ++i, block += block_items) {
      starts[i] = i * block_items + 3 * i / 2;
      std::iota(block, block + block_items, starts[i]);
    }
    span = places.back() + 1;
  }

  Shape(Random& random, int items) : seed(random()), depth(std::max(0, below(random, 5) - 2)), count(items) {
    if (depth == 0) {
      places.resize(items);
      std::iota(places.begin(), places.end(), 0);
      span = items;
      return;
    }
    // The host's own datatype engine says where they are, by packing an array of indices.
    TypeMaker maker(seed, MPI_INT);
    count = TypeMaker(random(), MPI_INT).divisor(items);
    MPI_Datatype type = maker.make(items / count, depth);
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    origin = static_cast<int>(-lower / static_cast<MPI_Aint>(sizeof(int)));
    span = static_cast<int>(count * extent / sizeof(int));
    std::vector<int> indices(span);
    std::iota(indices.begin(), indices.end(), 0);
    places.resize(items);
    int position = 0;
    MPI_Pack(indices.data() + origin, count, type, places.data(), static_cast<int>(items * sizeof(int)),
             &position, MPI_COMM_SELF);
  }

  /// Valid while `maker` lives, which has this shape's seed.
  MPI_Datatype type(TypeMaker& maker, MPI_Datatype item) const {
    if (starts.size() > 1) return maker.make_blocks(starts, static_cast<int>(places.size() / starts.size()));
    return depth == 0 ? item : maker.make(static_cast<int>(places.size()) / count, depth);
  }

  std::uint64_t seed;
  int depth;
  int count;
  int origin = 0;           ///< The index that the buffer's address has. It may lie outside the span.
  int span = 0;             ///< In items.
  std::vector<int> starts;  ///< Of its blocks, unless it is random.
  std::vector<int> places;  ///< In the order of the type map.
};
