#include "profile.h"

#include <array>
#include <cstdio>

namespace strict {
namespace {

constexpr std::uint64_t kAtomicOrder =
    FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
constexpr int kVerbsLike = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;

/// One of Omni-Path's, which emulate all RMA.
constexpr Profile polled(const char* name, std::uint64_t mode, std::uint64_t order,
                         std::size_t inject_bytes) {
  return {.name = name,
          .provider = name,
          .core = nullptr,
          .mode = mode,
          .mr_mode = 0,
          .user_key_bytes = 8,
          .provider_key_bytes = 8,
          .key_marker = 0,
          .live_keys = 1 << 18,
          .order = order,
          .orders_reads_and_writes = true,
          .atomics_cost_order = false,
          .delivery_complete = true,
          .waiting = Waiting::never,
          .inject_bytes = inject_bytes,
          .atomic_count = 64,
          .multiplies = true};
}

constexpr std::array kProfiles{
    Profile{.name = "cxi",
            .provider = "cxi",
            .core = nullptr,
            .mode = 0,
            .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED,
            .user_key_bytes = 4,
            .provider_key_bytes = 8,
            .key_marker = std::uint64_t{3} << 62,
            .live_keys = 100,
            .order = FI_ORDER_SAS | FI_ORDER_RMA_RAR | FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_RAR |
                     FI_ORDER_ATOMIC_WAW,
            .orders_reads_and_writes = false,
            .atomics_cost_order = false,
            .delivery_complete = true,
            .waiting = Waiting::until_next_read,
            .inject_bytes = 192,
            .atomic_count = 1,
            .multiplies = false,
            .device_memory = true,
            .receives = 4,
            .multi_receive = true},
    Profile{.name = "efa",
            .provider = "efa",
            .core = nullptr,
            .mode = 0,
            .mr_mode = kVerbsLike & ~FI_MR_LOCAL,
            .user_key_bytes = 0,
            .provider_key_bytes = 4,
            .key_marker = 0x100000,
            .live_keys = 1 << 18,
            .order = FI_ORDER_SAS | kAtomicOrder,
            .orders_reads_and_writes = true,
            .atomics_cost_order = false,
            .delivery_complete = true,
            .waiting = Waiting::if_remote_only,
            .inject_bytes = 4096,
            .atomic_count = 512,
            .multiplies = true,
            .optional_mr_mode = FI_MR_LOCAL},
    Profile{.name = "verbs",
            .provider = "ofi_rxm",
            .core = "verbs",
            .mode = FI_CONTEXT,
            .mr_mode = kVerbsLike,
            .user_key_bytes = 0,
            .provider_key_bytes = 4,
            .key_marker = 0x80000000,
            .live_keys = 1 << 18,
            .order = FI_ORDER_SAS | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAW |
                     (kAtomicOrder & ~FI_ORDER_ATOMIC_WAR),
            .orders_reads_and_writes = true,
            .atomics_cost_order = true,
            .delivery_complete = false,
            .waiting = Waiting::works,
            .inject_bytes = 16384,
            .atomic_count = 256,
            .multiplies = true,
            .device_memory = true,
            .lists_gids = true},
    polled("opx", FI_CONTEXT2, kAtomicOrder, 16),
    polled("psm3", FI_CONTEXT, FI_ORDER_SAS | kAtomicOrder, 64),
    // No provider is known to be like this, but the manual allows it.
    Profile{.name = "pedant",
            .provider = "strict",
            .core = nullptr,
            .mode = FI_CONTEXT2,
            .mr_mode = kVerbsLike | FI_MR_ENDPOINT,
            .user_key_bytes = 0,
            .provider_key_bytes = 2,
            .key_marker = 0,
            .live_keys = 1 << 15,
            .order = FI_ORDER_RMA_RAW | (kAtomicOrder & ~FI_ORDER_ATOMIC_WAR),
            .orders_reads_and_writes = true,
            .atomics_cost_order = false,
            .delivery_complete = false,
            .waiting = Waiting::works,
            .inject_bytes = 0,
            .atomic_count = 64,
            .multiplies = true,
            .endpoints = SIZE_MAX},
};

const Profile* find_profile() {
  static Profile chosen;
  for (const Profile& one : kProfiles) {
    if (one.name != variable("FI_STRICT_PROFILE")) continue;
    chosen = one;
    if (const std::string keys = variable("FI_STRICT_KEYS"); !keys.empty())
      chosen.live_keys = std::stoul(keys);
    if (const char* name = std::getenv("FI_STRICT_NAME")) chosen.provider = name, chosen.core = nullptr;
    return &chosen;
  }
  return nullptr;
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

const Profile* profile() {
  static const Profile* const chosen = find_profile();
  return chosen;
}

void breach(std::string_view what) {
  std::fprintf(stderr, "strict: breach of contract: %.*s\n", static_cast<int>(what.size()), what.data());
  std::abort();
}

Dice::Dice() : faults_(variable("FI_STRICT_FAULTS")) {
  const std::string seed = variable("FI_STRICT_SEED") + ' ' + variable("PMIX_RANK") + variable("PMI_RANK");
  random_.seed(std::hash<std::string>()(seed));
}

bool Dice::chance(std::string_view fault, unsigned one_in) { return has(fault) && random_() % one_in == 0; }

bool Dice::pushes_back() {
  if (storm_ == 0 && chance("again", 40)) storm_ = 1 + random_() % 60;
  return storm_ != 0 && storm_-- != 0;
}

std::uint64_t Dice::delay_us() {
  if (has("distance")) return 2000;
  if (chance("reorder", 2)) return random_() % 1500;
  return chance("delay", 8) ? random_() % 400 : 0;
}

bool Dice::refuses_registration() { return chance("register", 4); }

bool Dice::fails_operation() { return chance("error", 200); }

}  // namespace strict
