#include <rdma/providers/fi_prov.h>

#include <cstring>
#include <utility>

#include "objects.h"

namespace strict {
namespace {

constexpr std::uint32_t kVersion = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);

bool acceptable(const fi_info& hints, const Profile& rules) {
  const std::uint64_t caps = FI_MSG | FI_RMA | FI_ATOMIC | FI_REMOTE_COMM | FI_LOCAL_COMM |
                             (rules.device_memory ? FI_HMEM : 0) | (rules.multi_receive ? FI_MULTI_RECV : 0);
  // libfabric asks a utility provider whichever core is wanted.
  const char* wanted = hints.fabric_attr->prov_name;
  if (rules.core != nullptr && wanted != nullptr && !std::string_view(wanted).starts_with(rules.core))
    return false;
  if ((hints.caps & FI_HMEM) != 0 && (hints.domain_attr->mr_mode & FI_MR_HMEM) == 0) return false;
  return hints.ep_attr->type == FI_EP_RDM && (hints.caps & ~caps) == 0 && (rules.mode & ~hints.mode) == 0 &&
         (rules.mr_mode & ~hints.domain_attr->mr_mode) == 0 &&
         (hints.tx_attr->msg_order & ~rules.order) == 0 &&
         (rules.delivery_complete || (hints.tx_attr->op_flags & FI_DELIVERY_COMPLETE) == 0);
}

/// Grants what was asked for and no more, so that nothing else can be relied on.
void disguise(fi_info& info, const fi_info& hints, const Profile& rules) {
  const bool chooses_keys = (hints.domain_attr->mr_mode & FI_MR_PROV_KEY) != 0;
  std::free(info.fabric_attr->prov_name);
  info.fabric_attr->prov_name = rules.core != nullptr ? ::strdup(rules.core) : nullptr;
  if (const std::string fabric = variable("FI_STRICT_FABRIC"); !fabric.empty()) {
    std::free(info.fabric_attr->name);
    info.fabric_attr->name = ::strdup(fabric.c_str());
  }
  info.caps = hints.caps;
  info.mode = rules.mode;
  info.tx_attr->msg_order = info.rx_attr->msg_order = hints.tx_attr->msg_order;
  info.tx_attr->inject_size = rules.inject_bytes;
  info.tx_attr->size = kTransmitDepth;
  info.tx_attr->iov_limit = info.tx_attr->rma_iov_limit = info.rx_attr->iov_limit = 1;
  info.rx_attr->size = 32;
  const bool ordered = !rules.atomics_cost_order || (hints.caps & FI_ATOMIC) == 0;
  fi_ep_attr& limits = *info.ep_attr;
  limits.max_msg_size = kMessageBytes;
  limits.max_order_waw_size = ordered ? kMessageBytes : 0;
  limits.max_order_raw_size = limits.max_order_war_size =
      ordered && rules.orders_reads_and_writes ? kMessageBytes : 0;
  info.domain_attr->mr_mode = rules.mr_mode | (rules.optional_mr_mode & hints.domain_attr->mr_mode) |
                              (chooses_keys ? FI_MR_PROV_KEY : 0) |
                              ((hints.caps & FI_HMEM) != 0 ? FI_MR_HMEM : 0);
  info.domain_attr->mr_key_size = chooses_keys ? rules.provider_key_bytes : rules.user_key_bytes;
}

int get_info(std::uint32_t /*version*/, const char* /*node*/, const char* /*service*/,
             std::uint64_t /*flags*/, const fi_info* hints, fi_info** list) {
  if (profile() == nullptr || hints == nullptr || !acceptable(*hints, *profile())) return -FI_ENODATA;
  *list = real_offers(nullptr);
  for (fi_info* info = *list; info != nullptr; info = info->next) disguise(*info, *hints, *profile());
  if (*list == nullptr) return -FI_ENODATA;
  if (profile()->lists_gids) {
    fi_info* gid = fi_dupinfo(*list);
    gid->addr_format = FI_SOCKADDR_IB;
    gid->next = std::exchange(*list, gid);
  }
  return 0;
}

int close_domain(fid* handle) {
  auto* domain = &object_of<Domain>(handle);
  require(domain->endpoints.empty() && domain->regions.empty() && domain->queues == 0,
          "a domain is closed before its objects");
  fi_close(&domain->real->fid);
  fi_close(&domain->real_fabric->fid);
  fi_freeinfo(domain->info);
  fi_freeinfo(domain->real_info);
  delete domain;
  return 0;
}

int open_domain(fid_fabric* /*fabric*/, fi_info* info, fid_domain** handle, void* /*context*/) {
  static fi_ops ops = [] {
    fi_ops table{};
    table.close = close_domain;
    return table;
  }();
  static fi_ops_domain domain_ops = [] {
    fi_ops_domain table{};
    table.av_open = [](fid_domain* domain, fi_av_attr* attributes, fid_av** addresses, void* context) {
      return fi_av_open(object_of<Domain>(domain).real, attributes, addresses, context);
    };
    table.cq_open = open_queue;
    table.endpoint = open_endpoint;
    return table;
  }();
  static fi_ops_mr region_ops{sizeof(fi_ops_mr), register_memory, nullptr, register_with_attributes};

  if (Dice().has("domain")) return -FI_ENODEV;
  require(info->addr_format != FI_SOCKADDR_IB, "a port is opened that leads nowhere");
  fi_info* offers = real_offers(info->domain_attr->name);
  const fi_info* real = offers;
  while (real != nullptr && real->addr_format != info->addr_format) real = real->next;
  if (real == nullptr) breach("a domain is opened that was not offered");
  auto* domain = new Domain{
      {{FI_CLASS_DOMAIN, nullptr, &ops}, &domain_ops, &region_ops}, fi_dupinfo(info), fi_dupinfo(real)};
  fi_freeinfo(offers);
  *handle = &domain->handle;
  const int result = fi_fabric(domain->real_info->fabric_attr, &domain->real_fabric, nullptr);
  return result != 0 ? result : fi_domain(domain->real_fabric, domain->real_info, &domain->real, nullptr);
}

int open_fabric(fi_fabric_attr* /*attributes*/, fid_fabric** handle, void* /*context*/) {
  static fi_ops ops{};
  static fi_ops_fabric fabric_ops{};
  static fid_fabric fabric{{FI_CLASS_FABRIC, nullptr, &ops}, &fabric_ops, kVersion};
  ops.close = [](fid*) { return 0; };
  fabric_ops.domain = open_domain;
  fabric_ops.trywait = try_wait;
  *handle = &fabric;
  return 0;
}

}  // namespace

fi_info* real_offers(const char* domain) {
  fi_info* hints = fi_allocinfo();
  hints->caps = FI_MSG;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  hints->domain_attr->threading = FI_THREAD_SAFE;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->name = domain != nullptr ? ::strdup(domain) : nullptr;
  hints->fabric_attr->prov_name =
      ::strdup(fi_version() < FI_VERSION(1, 18) ? "net;^ofi_rxm" : "tcp;^ofi_rxm");
  fi_info* list = nullptr;
  fi_getinfo(kVersion, nullptr, nullptr, 0, hints, &list);
  fi_freeinfo(hints);
  return list;
}

}  // namespace strict

extern "C" [[gnu::visibility("default")]] fi_provider* fi_prov_ini() {
  // Of two providers with one name, libfabric keeps the newer.
  static fi_provider provider{FI_VERSION(0x7fff, 0),
                              fi_version(),
                              {},
                              strict::profile() != nullptr ? strict::profile()->provider : "strict",
                              strict::get_info,
                              strict::open_fabric,
                              [] {}};
  return &provider;
}
