#include "host/hints.h"

#include <algorithm>
#include <array>
#include <bit>

#include "host/errors.h"

namespace transom::host {
namespace {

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

struct Row {
  const char* key;
  const char* fallback;
  bool (*accepts)(std::string_view value);  ///< Null if the program cannot set it.
};

constexpr std::array<Row, 10> kRows{{{"alloc_shared_noncontig", "false", is_boolean},
                                     {"mpi_minimum_memory_alignment", "16", is_alignment},
                                     {"transom_provider", "", nullptr},
                                     {"no_locks", "false", is_boolean},
                                     {"accumulate_ordering", "rar,raw,war,waw", is_ordering},
                                     {"accumulate_ops", "same_op_no_op", is_ops},
                                     {"mpi_accumulate_granularity", "0", is_number},
                                     {"same_size", "false", is_boolean},
                                     {"same_disp_unit", "false", is_boolean},
                                     {"mpi_memory_alloc_kinds", "mpi,system", nullptr}}};
// These are fixed once the window has been created.
constexpr std::size_t kNoncontig = 0;
constexpr std::size_t kAlignment = 1;
constexpr std::size_t kProvider = 2;

}  // namespace

const std::vector<const char*>& Hints::keys() {
  static const std::vector<const char*> all = [] {
    std::vector<const char*> names(kRows.size());
    std::transform(kRows.begin(), kRows.end(), names.begin(), [](const Row& row) { return row.key; });
    return names;
  }();
  return all;
}

const char* Hints::value(std::size_t row) const {
  const auto found = changed_.find(row);
  return found != changed_.end() ? found->second.c_str() : kRows[row].fallback;
}

std::vector<Hints::Hint> Hints::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<Hint> hints(kRows.size());
  for (std::size_t row = 0; row < kRows.size(); ++row) hints[row] = {kRows[row].key, value(row)};
  return hints;
}

bool Hints::page_per_rank() const { return std::string_view(value(kNoncontig)) == "true"; }

std::uint64_t Hints::alignment() const { return std::stoull(value(kAlignment)); }

void Hints::note_created(std::string provider) {
  created_ = true;
  changed_[kProvider] = std::move(provider);
}

const char* Hints::set(std::string_view key, std::string_view text) {
  const std::lock_guard lock(mutex_);
  const auto* found =
      std::find_if(kRows.begin(), kRows.end(), [&](const Row& one) { return one.key == key; });
  if (found == kRows.end()) return nullptr;
  const auto row = static_cast<std::size_t>(found - kRows.begin());
  std::string bare(text);
  std::erase(bare, ' ');
  const bool open = found->accepts != nullptr && (!created_ || row > kProvider);
  if (open && found->accepts(bare) && bare != value(row)) changed_[row] = std::move(bare);
  return value(row);
}

void Hints::update(MPI_Info info) {
  if (info == MPI_INFO_NULL) return;
  std::array<char, MPI_MAX_INFO_VAL + 1> text{};
  for (const Row& hint : kRows) {
    int found = 0;
    if (!plausible(info, MPI_INFO_NULL) ||
        PMPI_Info_get(info, hint.key, MPI_MAX_INFO_VAL, text.data(), &found) != MPI_SUCCESS) {
      fail(Errc::info, "the info object is not valid");
    }
    if (found != 0) set(hint.key, text.data());
  }
}

}  // namespace transom::host
