#pragma once

#include <mpi.h>

#include <cstdint>
#include <vector>

namespace transom::host {

/// The arguments with which a datatype was made, to be read in the order of its constructor's.
/// The class hides where MPI keeps each, which differs for the large-count constructors.
class Contents {
 public:
  explicit Contents(MPI_Datatype type);
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents();

  [[nodiscard]] int combiner() const noexcept { return combiner_; }
  [[nodiscard]] bool predefined() const noexcept;
  [[nodiscard]] const std::vector<MPI_Datatype>& types() const noexcept { return types_; }

  /// The next argument that is always an int.
  int integer() { return integers_.at(next_integer_++); }
  /// The next that is an int or an MPI_Count.
  std::int64_t count() { return large_.empty() ? integer() : large_.at(next_large_++); }
  /// The next that is an MPI_Aint or an MPI_Count.
  std::int64_t address() {
    return large_.empty() ? addresses_.at(next_address_++) : large_.at(next_large_++);
  }

  std::vector<std::int64_t> integers(std::size_t how_many);
  std::vector<std::int64_t> counts(std::size_t how_many);

 private:
  int combiner_ = MPI_COMBINER_NAMED;
  std::vector<int> integers_;
  std::vector<MPI_Aint> addresses_;
  std::vector<MPI_Count> large_;
  std::vector<MPI_Datatype> types_;
  std::size_t next_integer_ = 0;
  std::size_t next_address_ = 0;
  std::size_t next_large_ = 0;
};

}  // namespace transom::host
