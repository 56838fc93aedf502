#pragma once

#include <memory>
#include <string>

#include "base/settings.h"
#include "fabric/cache/monitor.h"
#include "fabric/endpoint.h"
#include "fabric/providers/provider.h"
#include "fabric/providers/tuning.h"
#include "fabric/queue.h"
#include "fabric/region.h"

struct fid_av;
struct fid_domain;
struct fid_fabric;
struct fid_mr;

namespace transom::fabric {

class Contexts;

/// One NIC of one provider, with the address vector and the completion queue that all its endpoints
/// share, and its first endpoint. The caller serialises all calls but those that register or touch the cache.
/// Regions and further endpoints must be destroyed before their domain.
class Domain final : public Registrar {
 public:
  /// Throws if the provider does not open, or may not pin its buffers and `own_buffer_bytes` more.
  Domain(Offer offer, const Settings& settings, int ranks, std::size_t own_buffer_bytes);
  ~Domain() override;

  [[nodiscard]] const Traits& traits() const noexcept override { return traits_; }
  [[nodiscard]] Monitor monitor() const noexcept { return monitor_; }
  [[nodiscard]] Endpoint& endpoint() const noexcept { return *endpoint_; }
  [[nodiscard]] CompletionQueue& queue() const noexcept { return *queue_; }
  [[nodiscard]] std::string describe(const Name& name) const;

  /// Comes before the first post to the address.
  Destination insert(const Name& name);
  std::unique_ptr<Region> register_memory(const Memory& memory, Access access, Lifetime lifetime,
                                          std::uint64_t requested_key, const Endpoint* endpoint) override;

  /// Unpins the cached buffers that the program has unmapped, or all that are idle. To be called
  /// periodically.
  void trim_cache();
  void empty_cache();

 private:
  friend class Endpoint;
  class Reserve;

  void open_endpoint(const Settings& settings);
  [[nodiscard]] bool bypasses_cache(Lifetime lifetime) const;
  int open_region(const Memory& memory, Access access, Lifetime lifetime, std::uint64_t requested_key,
                  fid_mr*& region);
  void flush_cache();

  Offer offer_;
  Traits& traits_ = offer_.traits;
  const Tuning tuning_;
  const Monitor monitor_;
  std::unique_ptr<Contexts> contexts_;
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_av> addresses_;
  std::unique_ptr<CompletionQueue> queue_;
  std::unique_ptr<Endpoint> endpoint_;
  std::unique_ptr<Reserve> reserve_;
};

}  // namespace transom::fabric
