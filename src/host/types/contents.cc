#include "host/types/contents.h"

#include "host/support/errors.h"
#include "os/shared_library.h"

namespace transom::host {
namespace {

// MPI 4's forms. The older ones reject datatypes that were made with large counts.
using GetEnvelope = int(MPI_Datatype, MPI_Count*, MPI_Count*, MPI_Count*, MPI_Count*, int*);
using GetContents = int(MPI_Datatype, MPI_Count, MPI_Count, MPI_Count, MPI_Count, int*, MPI_Aint*, MPI_Count*,
                        MPI_Datatype*);

struct Envelope {
  explicit Envelope(MPI_Datatype type) noexcept {
    static auto* const get_large = loaded_function<GetEnvelope>("PMPI_Type_get_envelope_c");
    if (get_large != nullptr) {
      result = get_large(type, &integers, &addresses, &large, &types, &combiner);
      return;
    }
    int few_integers = 0;
    int few_addresses = 0;
    int few_types = 0;
    result = PMPI_Type_get_envelope(type, &few_integers, &few_addresses, &few_types, &combiner);
    integers = few_integers;
    addresses = few_addresses;
    types = few_types;
  }

  MPI_Count integers = 0;
  MPI_Count addresses = 0;
  MPI_Count large = 0;
  MPI_Count types = 0;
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
  static auto* const get_large = loaded_function<GetContents>("PMPI_Type_get_contents_c");
  check(get_large != nullptr
            ? get_large(type, envelope.integers, envelope.addresses, envelope.large, envelope.types,
                        integers_.data(), addresses_.data(), large_.data(), types_.data())
            : PMPI_Type_get_contents(type, static_cast<int>(envelope.integers),
                                     static_cast<int>(envelope.addresses), static_cast<int>(envelope.types),
                                     integers_.data(), addresses_.data(), types_.data()),
        "MPI_Type_get_contents");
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
