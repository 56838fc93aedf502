#include "host/support/hints.h"

#include <algorithm>
#include <array>
#include <bit>

#include "host/support/errors.h"
#include "mr/gpu/vendors.h"

namespace transom::host {
namespace {

bool is_boolean(std::string_view value) { return value == "true" || value == "false"; }

bool is_number(std::string_view value) {
  return !value.empty() && value.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_alignment(std::string_view value) {
  return is_number(value) && value.size() <= 10 && std::has_single_bit(std::stoull(std::string(value)));
}

constexpr int kMaxCounters = 1 << 20;

bool is_counter_limit(std::string_view value) {
  return is_number(value) && value.size() <= 7 && std::stoi(std::string(value)) <= kMaxCounters;
}

bool is_ops(std::string_view value) { return value == "same_op" || value == "same_op_no_op"; }

/// True if `test` holds for each item of a list with commas.
template <class Test>
bool all_items(std::string_view list, const Test& test) {
  for (;;) {
    const std::size_t comma = list.find(',');
    if (!test(list.substr(0, comma))) return false;
    if (comma == std::string_view::npos) return true;
    list.remove_prefix(comma + 1);
  }
}

/// In the order of the bits of fabric::Order.
constexpr std::array<std::string_view, 4> kOrders{"rar", "raw", "war", "waw"};

bool is_ordering(std::string_view value) {
  return value == "none" ||
         all_items(value, [](std::string_view order) { return std::ranges::count(kOrders, order) != 0; });
}

bool is_memory_kind(std::string_view value) { return mr::parse_memory_kind(value).has_value(); }

bool is_ordinal(std::string_view value) { return is_number(value) && value.size() <= 9; }

bool is_system_memory(std::string_view name) {
  if (const auto memory = mr::parse_memory_kind(name))
    return memory->kind == mr::MemoryKind::system || memory->kind == mr::MemoryKind::pinned;
  return name == "mpi:alloc_mem" || name == "mpi:win_allocate_shared";
}

bool are_supported_kinds(std::string_view value) {
  return all_items(value, [](std::string_view name) {
    if (is_system_memory(name) || name == "mpi" || name == "mpi:win_allocate") return true;
    const auto memory = mr::parse_memory_kind(name);
    return std::ranges::any_of(mr::gpu_vendors(), [&](const mr::GpuVendor& vendor) {
      return vendor.supported() && (memory ? memory->vendor == vendor.id : name == vendor.name);
    });
  });
}

/// Never destroyed, since the program may call MPI from an exit handler.
const char* supported_kinds() {
  auto& kinds = *new std::string("mpi,system");
  for (const mr::GpuVendor& vendor : mr::gpu_vendors()) {
    if (vendor.supported()) kinds += concat(',', vendor.name);
  }
  return kinds.c_str();
}

std::string allowed_memory_kinds() {
  std::string kinds = "system";
  for (const mr::GpuVendor& vendor : mr::gpu_vendors()) {
    for (const auto kind : {mr::MemoryKind::device, mr::MemoryKind::managed, mr::MemoryKind::pinned})
      kinds += concat(", ", vendor.name_of(kind));
  }
  return kinds;
}

struct Row {
  const char* key;
  const char* fallback;
  bool (*accepts)(std::string_view value);  ///< Null if the program cannot set it.
};

// An empty value means that the key is not set.
const std::array<Row, 15> kRows{{{"alloc_shared_noncontig", "false", is_boolean},
                                 {"mpi_minimum_memory_alignment", "16", is_alignment},
                                 {"transom_memory_kind", "system", is_memory_kind},
                                 {"acc_single_intrinsic", "false", is_boolean},
                                 {"mpi_assert_max_num_notify", "0", is_counter_limit},
                                 {"transom_gpu", "", is_ordinal},
                                 {"transom_provider", "", nullptr},
                                 {"mpi_assert_memory_alloc_kinds", "", are_supported_kinds},
                                 {"no_locks", "false", is_boolean},
                                 {"accumulate_ordering", "rar,raw,war,waw", is_ordering},
                                 {"accumulate_ops", "same_op_no_op", is_ops},
                                 {"mpi_accumulate_granularity", "0", is_number},
                                 {"same_size", "false", is_boolean},
                                 {"same_disp_unit", "false", is_boolean},
                                 {"mpi_memory_alloc_kinds", supported_kinds(), nullptr}}};
constexpr std::size_t kNoncontig = 0;
constexpr std::size_t kAlignment = 1;
constexpr std::size_t kMemoryKind = 2;
constexpr std::size_t kSingleElements = 3;
constexpr std::size_t kCounterLimit = 4;
constexpr std::size_t kGpu = 5;
constexpr std::size_t kProvider = 6;  ///< The rows up to this one are fixed once the window has been created.
constexpr std::size_t kAssertedKinds = 7;
constexpr std::size_t kOrdering = 9;
constexpr std::size_t kOperations = 10;

}  // namespace

const std::vector<const char*>& Hints::keys() {
  // Never destroyed, since the program may call MPI from an exit handler.
  static const auto& all = *new std::vector<const char*>([] {
    std::vector<const char*> names(kRows.size());
    std::transform(kRows.begin(), kRows.end(), names.begin(), [](const Row& row) { return row.key; });
    return names;
  }());
  return all;
}

const char* Hints::value(std::size_t row) const {
  if (row == kProvider && provider_ != nullptr) return provider_;
  if (const auto* changed = changed_.peek()) {
    if (const auto found = changed->find(row); found != changed->end()) return found->second.c_str();
  }
  return kRows[row].fallback;
}

std::vector<Hints::Hint> Hints::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<Hint> hints;
  for (std::size_t row = 0; row < kRows.size(); ++row) {
    if (*value(row) != '\0') hints.push_back({kRows[row].key, value(row)});
  }
  return hints;
}

bool Hints::page_per_rank() const { return std::string_view(value(kNoncontig)) == "true"; }

int Hints::max_counters() const {
  const int promised = std::stoi(value(kCounterLimit));
  return promised != 0 ? promised : kMaxCounters;
}

std::uint64_t Hints::alignment() const { return std::stoull(value(kAlignment)); }

mr::MemoryRequest Hints::memory() const {
  mr::MemoryRequest request = mr::parse_memory_kind(value(kMemoryKind)).value_or(mr::MemoryRequest{});
  if (*value(kGpu) != '\0') request.number = std::stoi(value(kGpu));
  return request;
}

bool Hints::system_buffers_only() const {
  const std::lock_guard lock(mutex_);
  return all_items(value(kAssertedKinds), is_system_memory);
}

bool Hints::single_elements() const { return std::string_view(value(kSingleElements)) == "true"; }

bool Hints::same_op() const {
  const std::lock_guard lock(mutex_);
  return std::string_view(value(kOperations)) == "same_op";
}

std::uint8_t Hints::accumulate_orders() const {
  const std::lock_guard lock(mutex_);
  std::uint8_t orders = 0;
  for (std::size_t bit = 0; bit < kOrders.size(); ++bit) {
    if (std::string_view(value(kOrdering)).find(kOrders[bit]) != std::string_view::npos) orders |= 1U << bit;
  }
  return orders;
}

const char* Hints::set(std::string_view key, std::string_view text) {
  const std::lock_guard lock(mutex_);
  const auto* found =
      std::find_if(kRows.begin(), kRows.end(), [&](const Row& one) { return one.key == key; });
  if (found == kRows.end()) return nullptr;
  const auto row = static_cast<std::size_t>(found - kRows.begin());
  std::string bare(text);
  std::erase(bare, ' ');
  const bool open = found->accepts != nullptr && (provider_ == nullptr || row > kProvider);
  if (open && (row == kMemoryKind || row == kGpu) && !found->accepts(bare)) {
    // Other hints can be ignored, but a kernel would crash on the wrong memory.
    fail(Errc::info, key, " cannot be '", text,
         "'; allowed: ", row == kGpu ? "a GPU's number, from 0" : allowed_memory_kinds());
  }
  if (open && found->accepts(bare)) {
    if (bare != value(row)) (*changed_)[row] = std::move(bare);
  } else if (row == kAssertedKinds && changed_.peek() != nullptr) {
    changed_->erase(row);  // The earlier promise no longer holds.
  }
  return *value(row) != '\0' ? value(row) : nullptr;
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
