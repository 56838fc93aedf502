#include <cstring>

#include "../gpu/stand_in/hooks.h"
#include "objects.h"

namespace strict {
namespace {

constexpr std::uint64_t kRemote = FI_REMOTE_READ | FI_REMOTE_WRITE;

constexpr std::uint64_t kNoCache = std::uint64_t{1} << 60;

bool revokes() { return !variable("FI_STRICT_REVOKES").empty(); }

bool covers(std::uint64_t start, std::uint64_t length, std::uint64_t address, std::uint64_t bytes) {
  return address >= start && address - start <= length && bytes <= length - (address - start);
}

void enable(Region& region) {
  region.enabled = true;
  region.handle.key = region.key;
}

int close_region(fid* handle) {
  auto* region = &object_of<Region>(handle);
  const std::lock_guard lock(region->domain.mutex);
  // A bound region must go before its endpoint, even with operations posted. Nothing more may happen there.
  if (region->users != 0 && region->endpoint != nullptr) abandon(*region->endpoint);
  if (revokes()) {
    for (Endpoint* endpoint : region->domain.endpoints) revoke(*endpoint, *region);
  }
  require(region->users == 0, "a region is closed while an operation uses it");
  if ((region->access & kRemote) != 0) region->domain.keys.erase(region->key);
  region->domain.regions.erase(region);
  delete region;
  return 0;
}

int bind_region(fid* handle, fid* endpoint, std::uint64_t /*flags*/) {
  auto& region = object_of<Region>(handle);
  const std::lock_guard lock(region.domain.mutex);
  require(region.domain.demands(FI_MR_ENDPOINT) && endpoint->fclass == FI_CLASS_EP,
          "a region is bound needlessly");
  region.endpoint = &object_of<Endpoint>(endpoint);
  require(region.endpoint->enabled, "a region is bound to an endpoint that is not enabled");
  return 0;
}

int control_region(fid* handle, int command, void* /*argument*/) {
  auto& region = object_of<Region>(handle);
  const std::lock_guard lock(region.domain.mutex);
  require(command == FI_ENABLE && region.endpoint != nullptr, "a region is enabled before it is bound");
  enable(region);
  return 0;
}

/// The lowest that is free, so that values recur at once.
std::uint64_t choose_key(const Domain& domain) {
  std::uint64_t key = profile()->key_marker;
  for (auto taken = domain.keys.begin(); taken != domain.keys.end() && taken->first == key; ++taken) ++key;
  return key;
}

struct OnGpu {
  char* data = nullptr;  ///< Null unless it is a stand-in driver's device memory.
  int iface = FI_HMEM_SYSTEM;
  int ordinal = 0;
};

OnGpu on_gpu(const void* address, std::size_t bytes) {
  static auto* const reach = STAND_IN(reach);
  OnGpu found;
  if (reach != nullptr) found.data = static_cast<char*>(reach(address, bytes, &found.iface, &found.ordinal));
  return found;
}

// FI_MR_DMABUF and fi_mr_dmabuf, which libfabric names from 1.20 on.
constexpr std::uint64_t kDmabuf = std::uint64_t{1} << 40;
struct Dmabuf {
  int fd;
  std::uint64_t offset;
  std::size_t len;
  char* base_addr;
};

iovec range_of(const fi_mr_attr& attributes, std::uint64_t flags) {
  if ((flags & kDmabuf) == 0) return *attributes.mr_iov;
  const auto& dmabuf = *reinterpret_cast<const Dmabuf*>(attributes.mr_iov);
  require(fi_version() >= FI_VERSION(1, 20), "FI_MR_DMABUF is used before libfabric 1.20");
  require(STAND_IN(dmabuf_start)(dmabuf.fd) == dmabuf.base_addr,
          "a dmabuf does not start at its base address");
  return {dmabuf.base_addr + dmabuf.offset, dmabuf.len};
}

bool has_cuda_context() {
  void* driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  int gpu = 0;
  return reinterpret_cast<int (*)(int*)>(::dlsym(driver, "cuCtxGetDevice"))(&gpu) == 0;
}

int open_region(fid* handle, const void* base, char* data, std::size_t bytes, std::uint64_t access,
                std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** result) {
  static fi_ops ops{sizeof(fi_ops), close_region, bind_region, control_region, nullptr, nullptr, nullptr};
  auto& domain = object_of<Domain>(handle);
  const std::lock_guard lock(domain.mutex);
  const bool remote = (access & kRemote) != 0;
  require(base != nullptr && bytes != 0 && offset == 0 &&
              (flags == 0 || (flags == kNoCache && (profile()->name == "verbs" || profile()->name == "efa"))),
          "a registration has no memory, or odd arguments");
  count_registration();
  const std::string most = variable("FI_STRICT_REGISTRATIONS");
  require(most.empty() || ++domain.registrations <= std::stoul(most), "memory is registered too often");
  if ((remote || domain.has_posted) && domain.dice.refuses_registration()) return -FI_ENOMEM;
  if (!remote) {
    key = FI_KEY_NOTAVAIL;
  } else if (domain.keys.size() >= profile()->live_keys) {
    return -FI_ENOSPC;
  } else if (domain.demands(FI_MR_PROV_KEY)) {
    key = choose_key(domain);
  } else {
    require(profile()->user_key_bytes == sizeof key || key >> 8 * profile()->user_key_bytes == 0,
            "a user key is wider than mr_key_size");
    require(!domain.keys.contains(key), "a user key is already in use");
  }
  auto* region = new Region{{{FI_CLASS_MR, nullptr, &ops}, nullptr, FI_KEY_NOTAVAIL},
                            domain,
                            static_cast<char*>(const_cast<void*>(base)),
                            data,
                            bytes,
                            access,
                            key};
  region->handle.mem_desc = region;
  if (!domain.demands(FI_MR_ENDPOINT)) enable(*region);
  if (remote) domain.keys[key] = region;
  domain.regions.insert(region);
  *result = &region->handle;
  return 0;
}

}  // namespace

int register_memory(fid* handle, const void* base, std::size_t bytes, std::uint64_t access,
                    std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** result,
                    void* /*context*/) {
  require(on_gpu(base, 1).data == nullptr, "device memory is registered as the host's");
  return open_region(handle, base, static_cast<char*>(const_cast<void*>(base)), bytes, access, offset, key,
                     flags, result);
}

int register_with_attributes(fid* handle, const fi_mr_attr* attributes, std::uint64_t flags,
                             fid_mr** result) {
  require((object_of<Domain>(handle).info->caps & FI_HMEM) != 0 && attributes->iov_count == 1,
          "memory is registered with attributes, but FI_HMEM was not asked for");
  const iovec range = range_of(*attributes, flags);
  const OnGpu found = on_gpu(range.iov_base, range.iov_len);
  require(
      found.data != nullptr && found.iface == attributes->iface && found.ordinal == attributes->device.cuda,
      "a registration is not of one allocation on that vendor's GPU of that number");
  require(found.iface != FI_HMEM_CUDA || has_cuda_context(),
          "device memory is registered with no current context");
  if ((flags & kDmabuf) == 0 && !variable("FI_STRICT_NEEDS_DMABUF").empty()) return -FI_EOPNOTSUPP;
  return open_region(handle, range.iov_base, found.data, range.iov_len, attributes->access,
                     attributes->offset, attributes->requested_key, flags & ~kDmabuf, result);
}

void write_memory(void* to, const void* from, std::size_t bytes) {
  static auto* const write = STAND_IN(nic_writes);
  if (bytes != 0) write != nullptr ? write(to, from, bytes) : void(std::memcpy(to, from, bytes));
}

void before_reading(const void* at) {
  static auto* const reads = STAND_IN(nic_reads);
  if (reads != nullptr) reads(at);
}

iovec claim(const Endpoint& endpoint, Operation& operation, iovec buffer, void* descriptor,
            std::uint64_t access) {
  const Domain& domain = endpoint.domain;
  if (descriptor == nullptr && !domain.demands(FI_MR_LOCAL) && on_gpu(buffer.iov_base, 1).data == nullptr)
    return buffer;
  auto* region = static_cast<Region*>(descriptor);
  if (!domain.regions.contains(region) || !region->enabled) breach("a buffer has no valid descriptor");
  require(covers(reinterpret_cast<std::uintptr_t>(region->base), region->bytes,
                 reinterpret_cast<std::uintptr_t>(buffer.iov_base), buffer.iov_len),
          "a descriptor does not cover its buffer");
  require((region->access & access) == access, "a descriptor lacks the access");
  require(region->endpoint == nullptr || region->endpoint == &endpoint, "a descriptor is another endpoint's");
  ++region->users;
  operation.regions.push_back(region);
  return {region->data + (static_cast<char*>(buffer.iov_base) - region->base), buffer.iov_len};
}

char* resolve(const Endpoint& endpoint, const Packet& packet, std::uint64_t access) {
  const Domain& domain = endpoint.domain;
  const auto found = domain.keys.find(packet.key);
  if (found == domain.keys.end() && revokes()) return nullptr;
  if (found == domain.keys.end() || !found->second->enabled) breach("a key has come that is not open here");
  const Region& region = *found->second;
  const auto start = domain.demands(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(region.base) : 0;
  require(covers(start, region.bytes, packet.address, packet.bytes),
          "an access lies outside its key's region");
  require((region.access & access) == access, "a key lacks the access");
  require(region.endpoint == nullptr || region.endpoint == &endpoint, "a key has come to another endpoint");
  return region.data + (packet.address - start);
}

}  // namespace strict
