#include "fabric/providers/provider.h"

#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "fabric/api/library.h"
#include "fabric/providers/quirks.h"
#include "fabric/providers/tuning.h"

namespace transom::fabric {
namespace {

using namespace std::string_view_literals;

/// Best first. Others are slow, and are used only when named. `tcp` alone is an RDM provider from 1.18 on;
/// `net` is its forerunner in 1.17. psm3 offers itself on any Ethernet, so it serves only if FI_PROVIDER
/// leaves no other.
constexpr std::array kPreferred{"cxi"sv, "efa"sv, "opx"sv,         "psm2"sv, "verbs;ofi_rxm"sv,
                                "tcp"sv, "net"sv, "tcp;ofi_rxm"sv, "psm3"sv};

bool is_stream(const fi_info& info) { return name_of(info) == "tcp" || name_of(info) == "net"; }

bool is_software(const fi_info& info) { return quirks_of(info).behaviour.software; }

/// What is asked of a provider beyond messages and RMA.
struct RequestedCaps {
  bool atomics = false;
  bool delivery_complete = false;
  std::uint64_t order = 0;
  bool device_memory = false;
};

Info offers(const Settings& settings, RequestedCaps caps, const Quirks& quirks = {}) {
  const Info hints(library().dupinfo(nullptr));
  if (!hints) throw std::bad_alloc();
  hints->caps = FI_MSG | FI_RMA | (caps.atomics ? FI_ATOMIC : 0) | (caps.device_memory ? FI_HMEM : 0) |
                (quirks.behaviour.multi_receive ? FI_MULTI_RECV : 0) |
                (quirks.remote_only ? FI_REMOTE_COMM : 0);
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = caps.order;
  hints->tx_attr->op_flags = caps.delivery_complete ? FI_DELIVERY_COMPLETE : 0;
  // The progress thread sleeps inside the provider while other threads post.
  hints->domain_attr->threading = FI_THREAD_SAFE;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode = (quirks.behaviour.caches_local_buffers ? 0 : FI_MR_LOCAL) | FI_MR_VIRT_ADDR |
                                FI_MR_ALLOCATED | FI_MR_ENDPOINT | FI_MR_HMEM |
                                (settings.keys == KeysChoice::user ? 0 : FI_MR_PROV_KEY);
  if (!settings.provider.empty()) hints->fabric_attr->prov_name = ::strdup(settings.provider.c_str());

  fi_info* list = nullptr;
  // Asked for less than 1.18, efa turns RDMA off on some devices.
  constexpr std::uint32_t kHeaders = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
  const std::uint32_t version =
      std::max(kHeaders, std::min<std::uint32_t>(library().version(), FI_VERSION(1, 18)));
  const int result = library().getinfo(version, nullptr, nullptr, 0, hints.get(), &list);
  if (result != -FI_ENODATA) check(result, "fi_getinfo");
  return Info(list);
}

/// Lower is better; nothing if the provider must not be used.
std::optional<std::size_t> provider_rank(const fi_info& info, const Settings& settings) {
  // efa-direct has the same provider name and domains as `efa`, but sends only one packet at a time.
  if (info.fabric_attr->name == "efa-direct"sv) return std::nullopt;
  if (settings.provider.empty()) {
    const std::size_t place = preference_of(name_of(info));
    return place < kPreferred.size() ? std::optional(place) : std::nullopt;
  }
  if (name_of(info) == settings.provider) return 0;
  if (core_of(info) == settings.provider) return name_of(info).ends_with(";ofi_rxm") ? 1 : 2;
  return std::nullopt;
}

/// Lower is better: loopback and link-local addresses reach no other node.
std::ptrdiff_t address_rank(const fi_info& info, const std::vector<Interface>& preferred) {
  const std::ptrdiff_t unlisted = std::ssize(preferred);
  if (info.src_addr == nullptr) return 0;
  if (info.addr_format == FI_SOCKADDR_IN) {
    const in_addr_t address = ntohl(static_cast<const sockaddr_in*>(info.src_addr)->sin_addr.s_addr);
    if (address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) return unlisted + 2;
    // RDMA NICs on one subnet are rails of one fabric, between which nearness decides.
    const auto matches = [&](Interface one) {
      return ((one.address ^ address) & (is_software(info) ? ~0U : one.mask)) == 0;
    };
    return std::find_if(preferred.begin(), preferred.end(), matches) - preferred.begin();
  }
  if (info.addr_format == FI_SOCKADDR_IN6) {
    const in6_addr& address = static_cast<const sockaddr_in6*>(info.src_addr)->sin6_addr;
    return unlisted + (IN6_IS_ADDR_LOOPBACK(&address) || IN6_IS_ADDR_LINKLOCAL(&address) ? 3 : 1);
  }
  return 0;
}

/// Lower is better: the provider, whether the address is a bare GID, the link's speed negated, the address.
using Score = std::tuple<std::size_t, bool, std::int64_t, std::ptrdiff_t>;

std::optional<Score> score(const fi_info& info, const Settings& settings, const Locality& locality) {
  const auto rank = provider_rank(info, settings);
  if (!rank || (!settings.device.empty() && settings.device != info.domain_attr->name)) return std::nullopt;
  if (std::ranges::count(locality.passed_over, name_of(info)) != 0) return std::nullopt;
  if (quirks_of(info).separate_fabrics && !locality.fabric.empty() &&
      locality.fabric != info.fabric_attr->name)
    return std::nullopt;
  // `net` grants FI_ATOMIC, and then has no atomic operation.
  if (settings.atomics == AtomicsChoice::provider && is_stream(info)) return std::nullopt;
  const std::size_t key_bytes = info.domain_attr->mr_key_size;
  if (key_bytes == 0 || key_bytes > sizeof(std::uint64_t)) return std::nullopt;
  const fi_link_attr* link = info.nic != nullptr && !is_software(info) ? info.nic->link_attr : nullptr;
  const auto speed = static_cast<std::int64_t>(link != nullptr ? link->speed : 0);
  // verbs lists an FI_SOCKADDR_IB for every GID, also on ports that lead nowhere.
  return Score{*rank, info.addr_format == FI_SOCKADDR_IB, -speed, address_rank(info, locality.addresses)};
}

std::optional<PciAddress> pci_address(const fi_info& info) {
  const fi_bus_attr* bus = info.nic != nullptr ? info.nic->bus_attr : nullptr;
  if (bus == nullptr || bus->bus_type != FI_BUS_PCI) return std::nullopt;
  const fi_pci_attr& pci = bus->attr.pci;
  return PciAddress{pci.domain_id, pci.bus_id, pci.device_id, pci.function_id};
}

/// Null if none will do.
const fi_info* best_of(const Info& list, const Settings& settings, const Locality& locality) {
  std::map<Score, std::vector<const fi_info*>> ranking;
  std::set<std::pair<Score, std::string>> seen;
  for (const fi_info* info = list.get(); info != nullptr; info = info->next) {
    const auto found = score(*info, settings, locality);
    if (found && seen.emplace(*found, info->domain_attr->name).second) ranking[*found].push_back(info);
  }
  if (ranking.empty()) return nullptr;
  const std::vector<const fi_info*>& equals = ranking.begin()->second;
  if (equals.size() == 1 || is_software(*equals.front())) return equals.front();
  std::vector<std::optional<PciAddress>> nics(equals.size());
  std::transform(equals.begin(), equals.end(), nics.begin(), [](auto* info) { return pci_address(*info); });
  return equals[Topology(/*with_devices=*/true).nic_for(nics, locality.local_ranks, locality.gpu)];
}

/// The best first. Frames are numbered, so only atomics and a flush by reading ask for an order.
std::vector<RequestedCaps> caps_for(const fi_info& info, const Settings& settings, bool has_gpu) {
  const bool demanded = settings.atomics == AtomicsChoice::provider;
  // Emulated atomics are messages like our frames, and cost RxM the order between writes and reads.
  const bool welcome =
      (settings.atomics == AtomicsChoice::automatic || settings.locks == LocksChoice::provider) &&
      quirks_of(info).behaviour.offload.atomics;
  std::vector<RequestedCaps> completions{{false, false, FI_ORDER_RMA_RAW}, {false, false, FI_ORDER_RAW}};
  // RxM grants the flag over verbs, whose manual promises no more than transmit-complete.
  if (core_of(info) != "verbs") completions.insert(completions.begin(), {false, true, 0});

  constexpr std::uint64_t kAlike = FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_WAW;
  constexpr std::array<std::uint64_t, 5> kOrders{kAlike | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR,
                                                 kAlike | FI_ORDER_ATOMIC_RAW, kAlike, FI_ORDER_ATOMIC_WAW,
                                                 0};
  std::vector<RequestedCaps> all;
  const auto add = [&](RequestedCaps caps) {
    if (demanded || welcome) {
      for (const std::uint64_t order : kOrders) {
        all.push_back({true, caps.delivery_complete, caps.order | order});
      }
    }
    if (!demanded) all.push_back(caps);
  };
  std::for_each(completions.begin(), completions.end(), add);
  add({});

  // A provider that takes device memory may look up every address, and a software one only copies it.
  if (!settings.gpu_direct.value_or(has_gpu && !is_software(info))) return all;
  std::vector<RequestedCaps> with_devices = all;
  for (RequestedCaps& caps : with_devices) caps.device_memory = true;
  if (!settings.gpu_direct) with_devices.insert(with_devices.end(), all.begin(), all.end());
  return with_devices;
}

bool same_nic(const fi_info& a, const fi_info& b) {
  return name_of(a) == name_of(b) && std::strcmp(a.fabric_attr->name, b.fabric_attr->name) == 0 &&
         std::strcmp(a.domain_attr->name, b.domain_attr->name) == 0 && a.addr_format == b.addr_format;
}

/// An order holds only up to a size, which may be zero.
void find_atomic_orders(const fi_info& info, Traits& traits) {
  const fi_ep_attr& sizes = *info.ep_attr;
  const std::array<std::tuple<Order, std::uint64_t, std::size_t>, 4> orders{
      {{kReadAfterRead, FI_ORDER_ATOMIC_RAR, sizes.max_order_waw_size},
       {kReadAfterWrite, FI_ORDER_ATOMIC_RAW, sizes.max_order_raw_size},
       {kWriteAfterRead, FI_ORDER_ATOMIC_WAR, sizes.max_order_war_size},
       {kWriteAfterWrite, FI_ORDER_ATOMIC_WAW, sizes.max_order_waw_size}}};
  traits.ordered_bytes = SIZE_MAX;
  for (const auto& [order, flag, bytes] : orders) {
    if ((info.tx_attr->msg_order & flag) == 0 || bytes < sizeof(std::uint64_t)) continue;
    traits.atomic_orders |= order;
    traits.ordered_bytes = std::min(traits.ordered_bytes, bytes);
  }
}

Traits traits_of(const fi_info& info, RequestedCaps caps) {
  const int mode = info.domain_attr->mr_mode;
  const std::uint64_t order = info.tx_attr->msg_order;
  const fi_ep_attr& endpoint = *info.ep_attr;
  Traits traits;
  static_cast<Behaviour&>(traits) = quirks_of(info).behaviour;
  traits.provider = name_of(info);
  traits.device = info.domain_attr->name;
  if (quirks_of(info).separate_fabrics) traits.fabric = info.fabric_attr->name;
  traits.address_format = info.addr_format;
  traits.stream = is_stream(info);
  traits.multi_receive &= (info.mode & (FI_CONTEXT | FI_CONTEXT2)) == 0;
  traits.delivery_complete = caps.delivery_complete;
  if (caps.delivery_complete) {
    traits.write_bytes = endpoint.max_msg_size;
  } else if ((order & (FI_ORDER_RAW | FI_ORDER_RMA_RAW)) != 0) {
    traits.write_bytes = std::min(endpoint.max_msg_size, endpoint.max_order_raw_size);
  }
  traits.inject_bytes = info.tx_attr->inject_size;
  traits.message_bytes = endpoint.max_msg_size;
  traits.receive_depth = info.rx_attr->size;
  traits.key_bytes = static_cast<std::uint8_t>(info.domain_attr->mr_key_size);
  traits.provider_keys = (mode & FI_MR_PROV_KEY) != 0;
  traits.virtual_addresses = (mode & FI_MR_VIRT_ADDR) != 0;
  traits.local_registration = (mode & FI_MR_LOCAL) != 0;
  traits.bound_regions = (mode & FI_MR_ENDPOINT) != 0;
  traits.device_memory = caps.device_memory;
  traits.atomics = caps.atomics;
  traits.pins |= traits.local_registration;
  traits.revokes &= !traits.bound_regions;
  // Mended in 1.18.2, but the version tells no patch level. Before 1.18, `tcp` has no RDM endpoints.
  // Neither provider registers local buffers, so no region closes with an endpoint, under `keep_awake`.
  traits.unlocked_regions =
      (traits.provider == "net" || traits.provider == "tcp") && library().version() < FI_VERSION(1, 19);
  find_atomic_orders(info, traits);
  return traits;
}

std::string verdict_on(const fi_info& info, const Settings& settings, const Traits* chosen) {
  const bool same_provider = chosen != nullptr && chosen->provider == name_of(info);
  if (same_provider && chosen->device == info.domain_attr->name) {
    return concat(
        "chosen: ",
        settings.provider.empty() ? "the first on offer in Transom's order" : "TRANSOM_PROVIDER names it",
        settings.device.empty() ? ", on its best device" : ", on TRANSOM_DEVICE");
  }
  if (!provider_rank(info, settings))
    return settings.provider.empty() ? "used only if it is named" : "not TRANSOM_PROVIDER";
  if (!settings.device.empty() && settings.device != info.domain_attr->name) return "not TRANSOM_DEVICE";
  if (chosen == nullptr || !score(info, settings, {})) return "lacks what the settings ask for";
  if (preference_of(name_of(info)) < preference_of(chosen->provider)) return "does not open";
  return same_provider ? "another device is faster, nearer or reaches more hosts"
                       : "comes after " + chosen->provider;
}

[[noreturn]] void fail_no_provider(const Settings& settings, const Locality& locality) {
  std::string offered;
  for (const Candidate& one : survey_providers(settings, nullptr))
    offered += concat(offered.empty() ? "" : ", ", one.provider, " on ", one.device);
  for (const std::string& provider : locality.passed_over)
    offered += concat("; ", provider, " did not open on all ranks");
  const auto shown = [](const std::string& name) { return name.empty() ? "auto" : name; };
  fail(Errc::setup, "no libfabric provider fits TRANSOM_PROVIDER=", shown(settings.provider),
       " TRANSOM_DEVICE=", shown(settings.device),
       settings.atomics == AtomicsChoice::provider ? " TRANSOM_ATOMICS=provider" : "",
       settings.keys == KeysChoice::user ? " TRANSOM_KEYS=user" : "",
       settings.gpu_direct == true ? " TRANSOM_GPU_DIRECT=on" : "",
       "; on offer: ", offered.empty() ? "none (is FI_PROVIDER set?)" : offered);
}

}  // namespace

void FreeInfo::operator()(fi_info* info) const noexcept { library().freeinfo(info); }

std::size_t preference_of(std::string_view provider) {
  return std::ranges::find(kPreferred, provider) - kPreferred.begin();
}

std::vector<Candidate> survey_providers(const Settings& settings, const Traits* chosen) {
  start_library(0);
  std::vector<Candidate> all;
  std::set<std::pair<std::string_view, std::string_view>> seen;
  const Info list = offers(Settings{}, {});
  for (const fi_info* info = list.get(); info != nullptr; info = info->next) {
    if (!seen.emplace(name_of(*info), info->domain_attr->name).second) continue;
    all.push_back(
        {std::string(name_of(*info)), info->domain_attr->name, verdict_on(*info, settings, chosen)});
  }
  return all;
}

std::string library_version() {
  return concat(FI_MAJOR(library().version()), '.', FI_MINOR(library().version()));
}

Offer choose_provider(const Settings& settings, const Locality& locality) {
  start_library(locality.ranks);
  // Keys play no part here, or asking for user keys would quietly trade an RDMA NIC for TCP.
  Settings any_keys = settings;
  any_keys.keys = KeysChoice::automatic;
  const Info plain = offers(any_keys, {.atomics = settings.atomics == AtomicsChoice::provider});
  const fi_info* chosen = best_of(plain, settings, locality);
  if (chosen == nullptr) fail_no_provider(settings, locality);

  Settings narrowed = settings;
  narrowed.provider = name_of(*chosen);
  for (const RequestedCaps caps : caps_for(*chosen, settings, locality.has_gpu)) {
    const Info list = offers(narrowed, caps, quirks_of(*chosen));
    const fi_info* found = list.get();
    while (found != nullptr && !same_nic(*found, *chosen)) found = found->next;
    if (found == nullptr) continue;
    Info info(library().dupinfo(found));
    if (!info) throw std::bad_alloc();
    info->tx_attr->op_flags = 0;  // Only writes and atomics need more, and they say so.
    // Providers that need no keys of their own may still make them when the domain is opened so.
    if (settings.keys == KeysChoice::provider) info->domain_attr->mr_mode |= FI_MR_PROV_KEY;
    Traits traits = traits_of(*info, caps);
    // Atomics that nobody asked for are not worth the writes.
    if (traits.write_bytes == 0 && caps.atomics && settings.atomics != AtomicsChoice::provider) continue;
    return {std::move(info), std::move(traits)};
  }
  fail_no_provider(settings, locality);
}

}  // namespace transom::fabric
