#include "fabric/domain.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <array>

#include "base/error.h"
#include "fabric/api/contexts.h"
#include "fabric/api/library.h"
#include "fabric/cache/pinning.h"
#include "fabric/providers/quirks.h"
#include "os/shared_library.h"
#include "telemetry/counters.h"

namespace transom::fabric {
namespace {

/// libfabric's OFI_MR_NOCACHE, by which RxM keeps its own buffers out of the cache of verbs. A cached region
/// has every right, shares its key with adjacent buffers, and stays open after fi_close.
constexpr std::uint64_t kBypassCache = std::uint64_t{1} << 60;

// FI_MR_DMABUF and fi_mr_dmabuf, which libfabric names from 1.20 on.
constexpr std::uint64_t kDmabuf = std::uint64_t{1} << 40;
struct DmabufRange {
  int file;
  std::uint64_t offset;
  std::size_t bytes;
  void* base;  ///< The address of the file's start.
};

/// Room for the queues of a device that pins them.
constexpr std::size_t kQueueBytes = 2 * kMiB;

/// `queue` is null while the domain is being opened.
CompletionQueue::RegionsLock lock_regions(CompletionQueue* queue) noexcept {
  return queue != nullptr ? queue->lock_regions() : CompletionQueue::RegionsLock{};
}

class ProviderRegion final : public Region {
 public:
  ProviderRegion(fid_mr* region, CompletionQueue* queue) noexcept : region_(region), queue_(queue) {}
  ~ProviderRegion() override {
    const auto lock = lock_regions(queue_);
    region_.reset();
  }

  [[nodiscard]] std::uint64_t key() const noexcept override { return fi_mr_key(region_.get()); }
  [[nodiscard]] void* descriptor() const noexcept override { return fi_mr_desc(region_.get()); }

 private:
  Owned<fid_mr> region_;
  CompletionQueue* queue_;
};

std::uint64_t flags_of(Access access) {
  constexpr std::uint64_t kSource = FI_SEND | FI_WRITE;
  constexpr std::array kFlags{kSource, kSource | std::uint64_t{FI_RECV | FI_READ},
                              std::uint64_t{FI_REMOTE_READ | FI_REMOTE_WRITE}};
  return kFlags.at(static_cast<std::size_t>(access));
}

fi_hmem_iface interface_of(Vendor vendor) {
  constexpr std::array kInterfaces{FI_HMEM_CUDA, FI_HMEM_ZE, FI_HMEM_ROCR};
  return kInterfaces.at(static_cast<std::size_t>(vendor));
}

}  // namespace

/// Locked memory that is held for the provider, which would report its lack as back-pressure or a broken
/// link.
class Domain::Reserve {
 public:
  Reserve(Domain& domain, std::size_t bytes)
      : memory_(std::make_unique_for_overwrite<std::byte[]>(bytes)),
        region_(domain.register_memory({memory_.get(), bytes}, Access::destination, Lifetime::lasting, 0,
                                       nullptr)) {}

 private:
  std::unique_ptr<std::byte[]> memory_;
  std::unique_ptr<Region> region_;
};

Domain::Domain(Offer offer, const Settings& settings, int ranks, std::size_t own_buffer_bytes)
    : offer_(std::move(offer)),
      tuning_(tuning_for(*offer_.info, ranks)),
      monitor_(traits_.software
                   ? Monitor::none
                   : install_monitor(tuning_.max_cached_bytes != 0 ? tuning_.max_cached_bytes : SIZE_MAX)),
      contexts_(std::make_unique<Contexts>((offer_.info->mode & (FI_CONTEXT | FI_CONTEXT2)) != 0)) {
  const ScopedDefaults tuned = tuning_.apply();
  const HookGuard hooks;
  fid_fabric* fabric = nullptr;
  check(library().fabric(offer_.info->fabric_attr, &fabric, nullptr), "fi_fabric");
  fabric_.reset(fabric);

  fid_domain* domain = nullptr;
  check(fi_domain(fabric, offer_.info.get(), &domain, nullptr), "fi_domain",
        traits_.pins && !pinning_shortfall(kMiB).empty() ? pinning_shortfall(kMiB)
                                                         : quirks_of(*offer_.info).domain_remedy);
  domain_.reset(domain);
  hooks.check();

  // By trial, since a privilege or on-demand paging may lift the limit.
  const bool reserves = tuning_.send_bytes != 0 && pinning_is_limited();
  if (reserves) Reserve(*this, tuning_.receive_bytes + tuning_.send_bytes + own_buffer_bytes + kQueueBytes);
  open_endpoint(settings);
  hooks.check();
  // Without a shared queue, a peer's connection request may need the memory first.
  if (reserves && tuning_.shared_receives) reserve_ = std::make_unique<Reserve>(*this, tuning_.send_bytes);
}

Domain::~Domain() {
  reserve_.reset();
  endpoint_.reset();
  queue_.reset();
  addresses_.reset();
  if (monitor_ != Monitor::host) return;
  // Open MPI takes its monitor back in MPI_Finalize, and closing a domain after that would call it.
  std::ignore = domain_.release();
  std::ignore = fabric_.release();
}

void Domain::open_endpoint(const Settings& settings) {
  fi_av_attr attributes{};
  attributes.type = FI_AV_TABLE;
  fid_av* addresses = nullptr;
  check(fi_av_open(domain_.get(), &attributes, &addresses, nullptr), "fi_av_open");
  addresses_.reset(addresses);
  queue_ = std::make_unique<CompletionQueue>(fabric_.get(), domain_.get(), *contexts_, traits_);
  endpoint_ = std::make_unique<Endpoint>(*this);

  traits_.sleep = queue_->try_sleep();
  traits_.refusal_means_loss = tuning_.shared_receives;
  if (traits_.provider == "efa") traits_.offload = endpoint_->efa_offload();
  traits_.dmabuf = library().version() >= FI_VERSION(1, 20);
  // cxi and efa also refuse to do without CUDA where there is none, as beside another vendor's GPUs.
  if (!endpoint_->calls_cuda_ || settings.gpu_direct ||
      !SharedLibrary("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD).loaded())
    return;
  traits_.device_memory = false;
  constexpr const char* kHint =
      "the provider would call CUDA itself, as it does without GDRCopy, and could wait behind a kernel, so "
      "GPU data is staged; TRANSOM_GPU_DIRECT=on accepts that risk";
  log(LogLevel::warn, "gpu", Fields().add("provider", traits_.provider).add("hint", kHint));
}

std::string Domain::describe(const Name& name) const {
  std::array<char, 256> buffer{};
  std::size_t length = buffer.size() - 1;
  fi_av_straddr(addresses_.get(), name.bytes.data(), buffer.data(), &length);
  const std::string text = buffer.data();
  const std::size_t scheme = text.find("://");
  return scheme == std::string::npos ? text : text.substr(scheme + 3);
}

Destination Domain::insert(const Name& name) {
  reserve_.reset();
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  const int inserted = fi_av_insert(addresses_.get(), name.bytes.data(), 1, &address, 0, nullptr);
  check(inserted == 0 ? -FI_EADDRNOTAVAIL : inserted, "fi_av_insert");
  return Destination{address};
}

bool Domain::bypasses_cache(Lifetime lifetime) const {
  // RxM's table of keys for atomics refuses a key that two regions share.
  const bool unsafe = traits_.atomics || monitor_ == Monitor::host;
  if (core_of(*offer_.info) == "verbs") return lifetime == Lifetime::lasting || unsafe;
  // From 2.0 on, efa caches only what it registers itself, and later it refuses the flag.
  return traits_.provider == "efa" && library().version() < FI_VERSION(2, 0);
}

int Domain::open_region(const Memory& memory, Access access, Lifetime lifetime, std::uint64_t requested_key,
                        fid_mr*& region) {
  const auto lock = lock_regions(queue_.get());
  const std::uint64_t flags = bypasses_cache(lifetime) ? kBypassCache : 0;
  if (!memory.device) {
    return fi_mr_reg(domain_.get(), memory.base, memory.bytes, flags_of(access), 0, requested_key, flags,
                     &region, nullptr);
  }
  const iovec range{memory.base, memory.bytes};
  Padded<fi_mr_attr> padded{};
  fi_mr_attr& attributes = padded.known;
  attributes.mr_iov = &range;
  attributes.iov_count = 1;
  attributes.access = flags_of(access);
  attributes.requested_key = requested_key;
  attributes.iface = interface_of(memory.device->vendor);
  attributes.device.cuda = memory.device->ordinal;  // Each vendor's member of the union is this int.
  // Without kBypassCache, which would lose the device that the memory is on.
  if (memory.dmabuf == nullptr) return fi_mr_regattr(domain_.get(), &attributes, 0, &region);
  const DmabufRange file{memory.dmabuf->file, memory.dmabuf->offset, memory.bytes,
                         static_cast<std::byte*>(memory.base) - memory.dmabuf->offset};
  attributes.mr_iov = reinterpret_cast<const iovec*>(&file);
  return fi_mr_regattr(domain_.get(), &attributes, kDmabuf, &region);
}

std::unique_ptr<Region> Domain::register_memory(const Memory& memory, Access access, Lifetime lifetime,
                                                std::uint64_t requested_key, const Endpoint* endpoint) {
  if (monitor_ == Monitor::userfaultfd) report_unmapped();
  counters.add(Counter::registrations);
  fid_mr* region = nullptr;
  int result = open_region(memory, access, lifetime, requested_key, region);
  if (result == -FI_ENOMEM && monitor_ == Monitor::userfaultfd && pinning_is_limited()) {
    empty_cache();
    result = open_region(memory, access, lifetime, requested_key, region);
  }
  if (result != 0) {
    counters.add(Counter::registration_failures);
    check(result, memory.device ? "fi_mr_regattr" : "fi_mr_reg",
          traits_.pins && !memory.device ? pinning_shortfall(memory.bytes) : "");
  }
  auto owned = std::make_unique<ProviderRegion>(region, queue_.get());
  if (traits_.bound_regions) {
    check(fi_mr_bind(region, &(endpoint != nullptr ? *endpoint : *endpoint_).endpoint_->fid, 0),
          "fi_mr_bind");
    check(fi_mr_enable(region), "fi_mr_enable");
  }
  return owned;
}

/// The cache deregisters what it has dropped only at its next search. Registering one byte makes such a
/// search, and the monitor never caches a single byte.
void Domain::flush_cache() {
  std::byte any{};
  fid_mr* region = nullptr;
  if (open_region({&any, 1}, Access::source, Lifetime::transfer, 0, region) == 0) fi_close(&region->fid);
}

void Domain::trim_cache() {
  if (monitor_ == Monitor::userfaultfd && report_unmapped()) flush_cache();
}

void Domain::empty_cache() {
  if (monitor_ != Monitor::userfaultfd) return;
  evict(nullptr, SIZE_MAX);
  flush_cache();
}

}  // namespace transom::fabric
