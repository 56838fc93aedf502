#pragma once

#include "base/bytes.h"
#include "fabric/api/types.h"

struct fid_ep;

namespace transom::fabric {

class Contexts;
class Domain;

/// The provider's answer to a post.
struct Posted {
  int error = 0;
  bool again = false;  ///< Back-pressure, or a connection in the making.

  [[nodiscard]] bool accepted() const noexcept { return error == 0 && !again; }
};

/// One reliable, connectionless endpoint, whose events come to its domain's queue. The caller serialises all
/// calls.
class Endpoint {
 public:
  static constexpr std::size_t kMaxMessageBytes = 15 * kKiB;

  explicit Endpoint(Domain& domain);
  ~Endpoint();

  [[nodiscard]] const Traits& traits() const noexcept { return traits_; }
  [[nodiscard]] const Name& name() const noexcept { return name_; }

  /// Copies a message of at most `inject_bytes`. No event follows.
  Posted inject(Destination to, Bytes message);
  Posted send(Destination to, LocalSpan message, Handle handle);
  /// With Traits::multi_receive, the buffer takes messages until less than kMaxMessageBytes is left.
  Posted receive(LocalSpan buffer, Handle handle);
  Posted write(Destination to, const LocalSpan& from, const RemoteSpan& remote, Handle handle);
  Posted read(Destination from, const LocalSpan& to, const RemoteSpan& remote, Handle handle);
  /// `buffer` holds three vectors as long as `remote`: operands, comparands, and room for results.
  Posted atomic(Destination to, const Atomic& atomic, LocalSpan buffer, RemoteSpan remote, Handle handle);
  /// The most elements that one such atomic may have; zero if the provider lacks it.
  [[nodiscard]] std::size_t atomic_limit(const Atomic& atomic) const;

  /// Ends all traffic, after which the provider touches no buffer on its behalf. Where regions are
  /// bound to endpoints, this endpoint's must have been closed.
  void close() noexcept;

 private:
  friend class Domain;

  template <class Value>
  int set_option(int name, const Value& value);
  [[nodiscard]] Offload efa_offload() const;
  /// Returns the answer to `call(context)`.
  template <class Call>
  [[gnu::always_inline]] Posted post(Handle handle, const Call& call);

  const Traits& traits_;
  Contexts& contexts_;
  const std::uint64_t completion_;
  Owned<fid_ep> endpoint_;
  Name name_;
  bool calls_cuda_ = false;
};

}  // namespace transom::fabric
