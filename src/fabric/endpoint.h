#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/settings.h"
#include "fabric/provider.h"
#include "fabric/region.h"
#include "fabric/types.h"

struct fid_av;
struct fid_cq;
struct fid_domain;
struct fid_ep;
struct fid_fabric;

namespace transom::fabric {

class Contexts;

/// The provider's answer to a post.
struct Posted {
  int error = 0;
  bool again = false;  ///< Back-pressure, or a connection in the making.

  [[nodiscard]] bool accepted() const noexcept { return error == 0 && !again; }
};

/// One reliable, connectionless endpoint with its fabric, domain, address vector and completion
/// queue. Thread-safe. Its regions must be closed before it is destroyed.
class Endpoint final : public Registrar {
 public:
  /// The completion queue's size; the caller keeps fewer operations in flight.
  static constexpr std::size_t kQueueDepth = 8192;
  static constexpr std::size_t kEventBatch = 16;

  explicit Endpoint(const Settings& settings);
  ~Endpoint() override;

  [[nodiscard]] const Traits& traits() const noexcept override { return traits_; }
  [[nodiscard]] const Name& name() const noexcept { return name_; }
  [[nodiscard]] std::string describe(const Name& name) const;
  [[nodiscard]] static std::string error_text(int error);

  Destination insert(const Name& name);
  std::unique_ptr<Region> register_memory(void* base, std::size_t bytes, Access access,
                                          std::uint64_t requested_key) override;

  /// Copies a message of at most `inject_bytes`. No event follows.
  Posted inject(Destination to, Bytes message);
  Posted send(Destination to, LocalSpan message, Handle handle);
  Posted receive(LocalSpan buffer, Handle handle);
  /// Its event means that the data is in the target's memory.
  Posted write(Destination to, LocalSpan from, RemoteSpan remote, Handle handle);
  Posted read(Destination from, LocalSpan to, RemoteSpan remote, Handle handle);
  /// `buffer` holds three vectors as long as `remote`: operands, comparands, and room for results.
  Posted atomic(Destination to, const Atomic& atomic, LocalSpan buffer, RemoteSpan remote, Handle handle);
  /// The most elements that one such atomic may have; zero if the provider lacks it.
  [[nodiscard]] std::size_t atomic_limit(const Atomic& atomic) const;

  /// Drives the provider, and gives the events that it wrote to the front of `events`.
  std::span<Event> poll(std::span<Event, kEventBatch> events);
  /// The same, but first sleeps until an event, `wake` or the limit. Incoming RMA is served meanwhile.
  std::span<Event> sleep(std::span<Event, kEventBatch> events, Duration limit);
  void wake() noexcept;

  /// Ends all traffic, after which the provider touches no buffer.
  void close() noexcept;

 private:
  struct Close {
    template <class Object>
    void operator()(Object* object) const noexcept;
  };
  template <class Object>
  using Owned = std::unique_ptr<Object, Close>;

  void open_queue();
  template <class Post>
  Posted post(Handle handle, const Post& call);
  std::span<Event> collect(std::span<Event, kEventBatch> events, int timeout_ms);

  Info info_;
  Traits traits_;
  std::unique_ptr<Contexts> contexts_;
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_av> addresses_;
  Owned<fid_cq> queue_;
  Owned<fid_ep> endpoint_;
  bool can_sleep_ = false;
  Name name_;
};

}  // namespace transom::fabric
