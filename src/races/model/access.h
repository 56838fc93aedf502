// An access to memory, and when two of them race.
#pragma once

#include <functional>

#include "races/model/shape.h"
#include "races/model/timeline.h"
#include "stack/stack_table.h"

namespace transom::races {

/// The same on all ranks of a window, and never used again. Zero stands for none.
using WindowId = std::uint64_t;

/// The longest put that may be a flag which its target polls.
inline constexpr std::uint64_t kFlagBytes = 8;

enum class Role : std::uint8_t {
  target,   ///< An operation, at its target.
  buffer,   ///< A call, on one of its own buffers.
  program,  ///< A load or a store.
};

/// What made an access, and how. Travels as it is.
struct Cause {
  FixedText<32> call{};  ///< Or "load" or "store".
  WindowId window = 0;
  std::uint64_t operation = 0;  ///< Tells an origin's calls apart. Zero for a load or store.
  std::uint64_t oldest_pending =
      0;  ///< The origin's earlier operations on this target were complete locally.
  StackId site{};
  Role role{};
  Element element{};
  std::uint8_t element_bytes = 1;
  std::uint8_t min_overlap = 1;  ///< A vector load may reach beyond what the program uses.
  bool writes = false;
  bool atomic = false;
  bool fetches = false;
  bool polls = false;         ///< A load that seems to wait for a flag.
  bool repeats = false;       ///< A load that keeps to one address.
  bool after_unseen = false;  ///< The rank may have learnt of a signal by loads that were not seen.
  bool unsure = false;        ///< It began while its clock could not be trusted.

  friend bool operator==(const Cause&, const Cause&) = default;
};

/// The addresses are those of the process whose memory it is.
struct Access : Cause {
  [[nodiscard]] bool precedes(const Access& other) const noexcept { return other.begin.follows(end); }
  /// True for an operation whose value may tell another rank to go on.
  [[nodiscard]] bool signals() const noexcept {
    return role == Role::target && writes && (atomic || shape.bounds().bytes() <= kFlagBytes);
  }
  /// The memory that keeping it takes, with the nodes of containers, and as if its clock were its own.
  [[nodiscard]] std::size_t footprint() const noexcept {
    constexpr std::size_t kNodes = 256;
    return sizeof *this + kNodes + shape.runs().size_bytes() + begin.known->size() * sizeof(Tick);
  }

  Moment begin{};
  Event end{};
  Shape shape{};
};

/// The bytes on which the two race, if they do.
std::optional<Bounds> race_between(const Access& a, const Access& b) noexcept;

using RaceHandler = std::function<void(const Access&, const Access&, const Bounds& bytes)>;

/// Accesses on their way to another rank.
class Batch {
 public:
  void add(const Access& access);
  [[nodiscard]] std::size_t accesses() const noexcept { return accesses_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_.size(); }
  std::vector<std::byte> take() && { return std::move(bytes_); }

  /// `width` is that of the clocks.
  static void unpack(Bytes bytes, std::size_t width, const std::function<void(Access)>& visit);

 private:
  std::vector<std::byte> bytes_;
  std::size_t accesses_ = 0;
  std::shared_ptr<const VectorClock> last_known_;
};

}  // namespace transom::races
