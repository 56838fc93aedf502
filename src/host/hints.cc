#include "host/hints.h"

#include <algorithm>
#include <array>
#include <bit>

#include "host/errors.h"

namespace transom::host {
namespace {

constexpr std::size_t kNoncontig = 0;
constexpr std::size_t kAlignment = 1;

bool is_boolean(std::string_view value) { return value == "true" || value == "false"; }

bool is_number(std::string_view value) {
  return !value.empty() && value.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_alignment(std::string_view value) {
  return is_number(value) && value.size() <= 10 && std::has_single_bit(std::stoull(std::string(value)));
}

bool is_ops(std::string_view value) { return value == "same_op" || value == "same_op_no_op"; }

bool is_ordering(std::string_view value) {
  if (value == "none") return true;
  for (;;) {
    const std::size_t comma = value.find(',');
    const std::string_view order = value.substr(0, comma);
    if (order != "rar" && order != "raw" && order != "war" && order != "waw") return false;
    if (comma == std::string_view::npos) return true;
    value.remove_prefix(comma + 1);
  }
}

}  // namespace

Hints::Hints()
    : hints_{{"alloc_shared_noncontig", "false", is_boolean},
             {"mpi_minimum_memory_alignment", "16", is_alignment},
             {"no_locks", "false", is_boolean},
             {"accumulate_ordering", "rar,raw,war,waw", is_ordering},
             {"accumulate_ops", "same_op_no_op", is_ops},
             {"mpi_accumulate_granularity", "0", is_number},
             {"same_size", "false", is_boolean},
             {"same_disp_unit", "false", is_boolean},
             {"mpi_memory_alloc_kinds", "mpi,system", nullptr},
             {"transom_provider", "", nullptr}} {}

std::vector<Hints::Hint> Hints::all() const {
  const std::lock_guard lock(mutex_);
  return hints_;
}

bool Hints::page_per_rank() const { return hints_[kNoncontig].value == "true"; }

std::uint64_t Hints::alignment() const { return std::stoull(hints_[kAlignment].value); }

void Hints::note_created(std::string provider) {
  hints_[kNoncontig].accepts = hints_[kAlignment].accepts = nullptr;
  hints_.back().value = std::move(provider);
}

const char* Hints::set(std::string_view key, std::string_view value) {
  const std::lock_guard lock(mutex_);
  const auto hint =
      std::find_if(hints_.begin(), hints_.end(), [&](const Hint& one) { return one.key == key; });
  if (hint == hints_.end()) return nullptr;
  std::string bare(value);
  std::erase(bare, ' ');
  if (hint->accepts != nullptr && hint->accepts(bare)) hint->value = std::move(bare);
  return hint->value.c_str();
}

void Hints::update(MPI_Info info) {
  if (info == MPI_INFO_NULL) return;
  std::array<char, MPI_MAX_INFO_VAL + 1> value{};
  for (const Hint& hint : hints_) {
    int found = 0;
    if (!plausible(info, MPI_INFO_NULL) ||
        PMPI_Info_get(info, hint.key, MPI_MAX_INFO_VAL, value.data(), &found) != MPI_SUCCESS) {
      fail(Errc::info, "the info object is not valid");
    }
    if (found != 0) set(hint.key, value.data());
  }
}

}  // namespace transom::host
