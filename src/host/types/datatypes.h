#pragma once

#include <mpi.h>

#include <array>
#include <functional>
#include <mutex>

#include "datatype/layout.h"

namespace transom::host {

inline constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

/// Spreads MPI handles, which are integers or pointers, over 2^bits slots. `multiplier` is odd.
template <class MpiHandle>
std::size_t slot_of(MpiHandle handle, int bits, std::uint64_t multiplier = kGoldenRatio) noexcept {
  return multiplier * std::hash<MpiHandle>()(handle) >> (64 - bits);
}

/// Finds the layout of a datatype. Thread-safe.
///
/// A derived datatype is flattened at its first use, and the layout hangs on it as an attribute:
/// host MPIs reuse a freed handle at once, so a table of handles would go stale.
class Datatypes {
 public:
  /// `committed` is asked about each datatype at first, unless it is empty since the host MPI has checked
  /// already.
  explicit Datatypes(std::function<bool(MPI_Datatype)> committed);

  /// Valid until the datatype is freed. Throws if the datatype is not valid.
  const Layout& layout(MPI_Datatype type) {
    const Layout* known = named(type);
    return known != nullptr ? *known : derived(type);
  }
  /// Null unless `type` is a named datatype.
  const Layout* named(MPI_Datatype type) noexcept {
    const Slot& slot = slot_for(type);
    return slot.type == type ? slot.layout.get() : nullptr;
  }

 private:
  struct Slot {
    MPI_Datatype type{};
    LayoutPtr layout;
  };
  /// Sparse enough that about one multiplier in a hundred gives each named datatype a slot of its own.
  static constexpr int kSlotBits = 9;

  /// The only slot that the datatype can have.
  Slot& slot_for(MPI_Datatype type) noexcept { return named_[slot_of(type, kSlotBits, multiplier_)]; }
  /// False if another datatype has the slot.
  bool place(MPI_Datatype type, const LayoutPtr& layout) noexcept;

  const Layout& derived(MPI_Datatype type);
  LayoutPtr part(MPI_Datatype type);
  LayoutPtr flatten(MPI_Datatype type);

  std::uint64_t multiplier_ = kGoldenRatio;
  std::array<Slot, std::size_t{1} << kSlotBits> named_;
  std::function<bool(MPI_Datatype)> committed_;
  int keyval_ = MPI_KEYVAL_INVALID;
  int part_keyval_ = MPI_KEYVAL_INVALID;  ///< For those inside others, which need not be committed.
  std::mutex mutex_;
};

}  // namespace transom::host
