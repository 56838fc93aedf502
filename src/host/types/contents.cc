#include "host/types/contents.h"

#include "host/support/errors.h"

namespace transom::host {
namespace {

struct Envelope {
#if MPI_VERSION >= 4
  using Count = MPI_Count;
#else
  using Count = int;
#endif

  explicit Envelope(MPI_Datatype type) noexcept {
#if MPI_VERSION >= 4
    // The older call rejects datatypes that were made with large counts.
    result = PMPI_Type_get_envelope_c(type, &integers, &addresses, &large, &types, &combiner);
#else
    result = PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
#endif
  }

  Count integers = 0;
  Count addresses = 0;
  Count large = 0;
  Count types = 0;
  int combiner = MPI_COMBINER_NAMED;
  int result = MPI_SUCCESS;
};

bool is_predefined(int combiner) noexcept {
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
         combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

}  // namespace

Contents::Contents(MPI_Datatype type) {
  const Envelope envelope(type);
  if (envelope.result != MPI_SUCCESS) fail(Errc::type, "the datatype is not valid");
  combiner_ = envelope.combiner;
  if (combiner_ == MPI_COMBINER_NAMED) return;
  integers_.resize(envelope.integers);
  addresses_.resize(envelope.addresses);
  large_.resize(envelope.large);
  types_.resize(envelope.types);
#if MPI_VERSION >= 4
  check(PMPI_Type_get_contents_c(type, envelope.integers, envelope.addresses, envelope.large, envelope.types,
                                 integers_.data(), addresses_.data(), large_.data(), types_.data()),
        "MPI_Type_get_contents_c");
#else
  check(PMPI_Type_get_contents(type, envelope.integers, envelope.addresses, envelope.types, integers_.data(),
                               addresses_.data(), types_.data()),
        "MPI_Type_get_contents");
#endif
}

Contents::~Contents() {
  for (MPI_Datatype& type : types_) {
    if (!is_predefined(Envelope(type).combiner)) PMPI_Type_free(&type);
  }
}

bool Contents::predefined() const noexcept { return is_predefined(combiner_); }

std::vector<std::int64_t> Contents::integers(std::size_t how_many) {
  std::vector<std::int64_t> values(how_many);
  for (std::int64_t& value : values) value = integer();
  return values;
}

std::vector<std::int64_t> Contents::counts(std::size_t how_many) {
  std::vector<std::int64_t> values(how_many);
  for (std::int64_t& value : values) value = count();
  return values;
}

}  // namespace transom::host
