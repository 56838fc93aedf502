#pragma once

#include <mpi.h>

#include <array>
#include <functional>
#include <mutex>

#include "datatype/layout.h"

namespace transom::host {

/// Spreads MPI handles, which are integers or pointers, over 2^bits slots.
template <class MpiHandle>
std::size_t slot_of(MpiHandle handle, int bits) noexcept {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return kGoldenRatio * std::hash<MpiHandle>()(handle) >> (64 - bits);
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
  const Layout* named(MPI_Datatype type) noexcept { return slot_for(type).layout.get(); }

 private:
  struct Slot {
    MPI_Datatype type{};
    LayoutPtr layout;
  };
  static constexpr int kSlotBits = 8;

  /// The slot that has the named datatype, or else an empty one.
  Slot& slot_for(MPI_Datatype type) noexcept {
    std::size_t index = slot_of(type, kSlotBits);
    while (named_[index].type != type && named_[index].layout) index = (index + 1) % named_.size();
    return named_[index];
  }

  const Layout& derived(MPI_Datatype type);
  LayoutPtr part(MPI_Datatype type);
  LayoutPtr flatten(MPI_Datatype type);

  std::array<Slot, std::size_t{1} << kSlotBits> named_;
  std::function<bool(MPI_Datatype)> committed_;
  int keyval_ = MPI_KEYVAL_INVALID;
  int part_keyval_ = MPI_KEYVAL_INVALID;  ///< For those inside others, which need not be committed.
  std::mutex mutex_;
};

}  // namespace transom::host
