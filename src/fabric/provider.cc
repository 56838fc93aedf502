#include "fabric/provider.h"

#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "fabric/library.h"

namespace transom::fabric {
namespace {

using namespace std::string_view_literals;

/// Best first. Others are used only when named: some are slow, and psm3 offers itself on any
/// Ethernet. `tcp` alone is an RDM provider from 1.18 on; `net` is its forerunner in 1.17.
constexpr std::array kPreferred{"cxi"sv,           "efa"sv, "opx"sv, "psm2"sv,
                                "verbs;ofi_rxm"sv, "tcp"sv, "net"sv, "tcp;ofi_rxm"sv};
constexpr std::array kSoftware{"tcp"sv, "net"sv, "sockets"sv, "udp"sv, "shm"sv};

constexpr std::uint64_t kAtomicOrder = FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAW;

std::string_view name_of(const fi_info& info) { return info.fabric_attr->prov_name; }

/// "tcp" for "tcp;ofi_rxm".
std::string_view core_of(const fi_info& info) { return name_of(info).substr(0, name_of(info).find(';')); }

bool is_stream(const fi_info& info) { return name_of(info) == "tcp" || name_of(info) == "net"; }

Info offers(const Settings& settings, std::uint64_t order) {
  const Info hints(library().dupinfo(nullptr));
  if (!hints) throw std::bad_alloc();
  hints->caps = FI_MSG | FI_RMA | (settings.atomics == AtomicsChoice::provider ? FI_ATOMIC : 0);
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = order;
  hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
  // The progress thread sleeps inside the provider while other threads post.
  hints->domain_attr->threading = FI_THREAD_SAFE;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_ENDPOINT |
                                (settings.keys == KeysChoice::user ? 0 : FI_MR_PROV_KEY);
  if (!settings.provider.empty()) hints->fabric_attr->prov_name = ::strdup(settings.provider.c_str());

  fi_info* list = nullptr;
  const int result = library().getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), nullptr, nullptr, 0,
                                       hints.get(), &list);
  if (result != -FI_ENODATA) check(result, "fi_getinfo");
  return Info(list);
}

/// Lower is better; nothing if the provider must not be used.
std::optional<std::size_t> provider_rank(const fi_info& info, const Settings& settings) {
  if (settings.provider.empty()) {
    const auto* found = std::find(kPreferred.begin(), kPreferred.end(), name_of(info));
    if (found == kPreferred.end() || info.fabric_attr->name == "efa-direct"sv) return std::nullopt;
    return found - kPreferred.begin();
  }
  if (name_of(info) == settings.provider) return 0;
  if (core_of(info) == settings.provider) return name_of(info).ends_with(";ofi_rxm") ? 1 : 2;
  return std::nullopt;
}

/// Lower is better: loopback and link-local addresses reach no other host.
int address_rank(const fi_info& info) {
  if (info.src_addr == nullptr) return 0;
  if (info.addr_format == FI_SOCKADDR_IN) {
    const in_addr_t address = ntohl(static_cast<const sockaddr_in*>(info.src_addr)->sin_addr.s_addr);
    return address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ? 2 : 0;
  }
  if (info.addr_format == FI_SOCKADDR_IN6) {
    const in6_addr& address = static_cast<const sockaddr_in6*>(info.src_addr)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(&address) || IN6_IS_ADDR_LINKLOCAL(&address) ? 3 : 1;
  }
  return 0;
}

using Score = std::pair<std::size_t, int>;

std::optional<Score> score(const fi_info& info, const Settings& settings) {
  const auto rank = provider_rank(info, settings);
  if (!rank || (!settings.device.empty() && settings.device != info.domain_attr->name)) return std::nullopt;
  // `net` grants FI_ATOMIC, and then has no atomic operation.
  if (settings.atomics == AtomicsChoice::provider && is_stream(info)) return std::nullopt;
  const std::size_t key_bytes = info.domain_attr->mr_key_size;
  if (key_bytes == 0 || key_bytes > sizeof(std::uint64_t)) return std::nullopt;
  return Score{*rank, address_rank(info)};
}

[[noreturn]] void fail_no_provider(const Settings& settings) {
  std::set<std::string> names;
  const Info list = offers(Settings{}, 0);
  for (const fi_info* info = list.get(); info != nullptr; info = info->next) {
    names.insert(concat(name_of(*info), " on ", info->domain_attr->name));
  }
  std::string offered;
  for (const std::string& name : names) offered += (offered.empty() ? "" : ", ") + name;
  const auto shown = [](const std::string& name) { return name.empty() ? "auto" : name; };
  fail(Errc::setup, "no libfabric provider fits TRANSOM_PROVIDER=", shown(settings.provider),
       " TRANSOM_DEVICE=", shown(settings.device),
       settings.atomics == AtomicsChoice::provider ? " TRANSOM_ATOMICS=provider" : "",
       settings.keys == KeysChoice::user ? " TRANSOM_KEYS=user" : "",
       "; on offer: ", offered.empty() ? "none (is FI_PROVIDER set?)" : offered);
}

}  // namespace

void FreeInfo::operator()(fi_info* info) const noexcept { library().freeinfo(info); }

Info choose_provider(const Settings& settings) {
  // Frames are numbered, so only atomics ask for an order: the strongest that the provider grants.
  constexpr std::array<std::uint64_t, 3> kOrders{kAtomicOrder | FI_ORDER_ATOMIC_WAR, kAtomicOrder, 0};
  Info best;
  Score best_score;
  for (const std::uint64_t order : kOrders) {
    if (order != 0 && settings.atomics != AtomicsChoice::provider) continue;
    const Info list = offers(settings, order);
    for (const fi_info* info = list.get(); info != nullptr; info = info->next) {
      const auto found = score(*info, settings);
      if (!found || (best && *found >= best_score)) continue;
      best.reset(library().dupinfo(info));
      best_score = *found;
    }
  }
  if (!best) fail_no_provider(settings);
  // It was asked for to find a provider that has it. Only writes need it, and they say so.
  best->tx_attr->op_flags = 0;
  // Providers that need no keys of their own may still make them when the domain is opened so.
  if (settings.keys == KeysChoice::provider) best->domain_attr->mr_mode |= FI_MR_PROV_KEY;
  return best;
}

Traits traits_of(const fi_info& info) {
  const int mode = info.domain_attr->mr_mode;
  const std::uint64_t order = info.tx_attr->msg_order;
  const fi_ep_attr& endpoint = *info.ep_attr;
  Traits traits;
  traits.provider = name_of(info);
  traits.device = info.domain_attr->name;
  traits.software = std::find(kSoftware.begin(), kSoftware.end(), core_of(info)) != kSoftware.end();
  traits.stream = is_stream(info);
  traits.inject_bytes = info.tx_attr->inject_size;
  traits.message_bytes = endpoint.max_msg_size;
  traits.receive_depth = info.rx_attr->size;
  traits.key_bytes = static_cast<std::uint8_t>(info.domain_attr->mr_key_size);
  traits.provider_keys = (mode & FI_MR_PROV_KEY) != 0;
  traits.virtual_addresses = (mode & FI_MR_VIRT_ADDR) != 0;
  traits.local_registration = (mode & FI_MR_LOCAL) != 0;
  traits.bound_regions = (mode & FI_MR_ENDPOINT) != 0;
  traits.atomics = (info.caps & FI_ATOMIC) != 0;
  traits.ordered_bytes = std::min(endpoint.max_order_raw_size, endpoint.max_order_waw_size);
  traits.atomics_ordered =
      (order & kAtomicOrder) == kAtomicOrder && traits.ordered_bytes >= sizeof(std::uint64_t);
  traits.atomic_write_after_read =
      (order & FI_ORDER_ATOMIC_WAR) != 0 && endpoint.max_order_war_size >= traits.ordered_bytes;
  return traits;
}

}  // namespace transom::fabric
