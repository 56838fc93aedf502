// The provider's objects. Each starts with the handle that libfabric knows it by, and the mutex of
// the domain guards them all.
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "profile.h"

namespace strict {

using Clock = std::chrono::steady_clock;
using Buffer = std::vector<char>;
using Name = std::array<char, 64>;

struct Domain;
struct Endpoint;

template <class Object, class Handle>
Object& object_of(Handle* handle) {
  return *reinterpret_cast<Object*>(handle);
}

struct Region {
  fid_mr handle;
  Domain& domain;
  char* base;
  char* data;  ///< Where the NIC finds it.
  std::size_t bytes;
  std::uint64_t access;
  std::uint64_t key;
  Endpoint* endpoint = nullptr;
  bool enabled = false;
  std::size_t users = 0;  ///< Operations that name it in a descriptor.
};

/// What travels in a message of the real provider. Data follows.
struct Packet {
  enum class Kind : std::uint8_t { send, write, read, atomic, reply };

  Kind kind;
  bool answered = false;
  fi_datatype type = FI_INT8;
  fi_op op = FI_SUM;
  std::uint64_t id = 0;
  std::uint64_t key = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  Name from{};
};

/// An operation that has been posted and has not completed. Its buffers are read as late as is allowed.
struct Operation {
  Packet packet;
  fi_addr_t to = 0;
  void* context = nullptr;
  bool injected = false;
  std::vector<iovec> sources{};
  iovec result{};
  Buffer copy{};
  std::vector<Region*> regions{};
  Clock::time_point due{};
  std::size_t min_left = 0;  ///< Of a multi-receive buffer, which is released once less is left.
};

/// A buffer that the real provider has.
struct Carrier {
  Endpoint* endpoint;
  Buffer buffer;
  bool receives = false;
  std::uint64_t completes = 0;  ///< The operation that is done once this has been sent.
  std::uint64_t carries = 0;
};

struct Queue {
  fid_cq handle;
  Domain& domain;
  fid_cq* real;
  std::size_t size;
  fi_cq_format format;
  bool may_sleep;
  bool sleeping =
      false;  ///< In the real queue, which nobody else may read meanwhile, or order would be lost.
  std::deque<fi_cq_err_entry> entries{};

  // The wait descriptor. While it is armed, a thread stands in for the NIC, and raises it at the first entry.
  int interrupt = -1;
  bool armed = false;
  bool closing = false;
  std::condition_variable changed{};
  std::thread nic{};
};

struct Endpoint {
  fid_ep handle;
  Domain& domain;
  fid_ep* real;
  Queue* queue = nullptr;
  fid_av* addresses = nullptr;
  bool enabled = false;
  Name name{};
  std::size_t min_multi_receive = 64;
  std::size_t sends = 0;
  Clock::time_point congested_until{};
  std::size_t most_atomics = 0;
  std::list<Operation> waiting{};
  std::map<std::uint64_t, Operation> sent{};
  std::map<fi_addr_t, std::deque<Carrier*>> outgoing{};
  std::deque<Operation> receives{};
  std::deque<Buffer> unexpected{};
  /// Writes whose origins have been told that they are transmitted, and when each will land.
  std::deque<std::pair<Clock::time_point, Buffer>> unapplied{};
  std::map<Name, fi_addr_t> known{};
};

struct Domain {
  fid_domain handle;
  fi_info* info;
  fi_info* real_info;
  fid_fabric* real_fabric = nullptr;
  fid_domain* real = nullptr;
  std::mutex mutex{};
  Dice dice{};
  bool has_posted = false;
  std::uint64_t operations = 0;
  std::size_t queues = 0;
  std::size_t registrations = 0;
  std::set<Endpoint*> endpoints{};
  std::set<Region*> regions{};
  std::map<std::uint64_t, Region*> keys{};
  std::set<void*> contexts{};
  std::map<Carrier*, std::unique_ptr<Carrier>> carriers{};

  [[nodiscard]] bool demands(int mr_mode) const { return (info->domain_attr->mr_mode & mr_mode) != 0; }
};

// provider.cc
/// Null if libfabric has no provider to carry the messages.
fi_info* real_offers(const char* domain);

// regions.cc
int register_memory(fid* handle, const void* base, std::size_t bytes, std::uint64_t access,
                    std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** result,
                    void* context);
int register_with_attributes(fid* handle, const fi_mr_attr* attributes, std::uint64_t flags, fid_mr** result);
/// Checks that the operation may use the buffer, and returns it as the NIC finds it.
iovec claim(const Endpoint& endpoint, Operation& operation, iovec buffer, void* descriptor,
            std::uint64_t access);
/// The memory that a packet from a peer names. Null if it has been revoked.
char* resolve(const Endpoint& endpoint, const Packet& packet, std::uint64_t access);
/// The NIC's accesses to a region's data, which may be a stand-in GPU's.
void write_memory(void* to, const void* from, std::size_t bytes);
void before_reading(const void* at);

// queue.cc
int open_queue(fid_domain* handle, fi_cq_attr* attributes, fid_cq** result, void* context);
int try_wait(fid_fabric* fabric, fid** queues, int count);

// endpoint.cc
int open_endpoint(fid_domain* handle, fi_info* info, fid_ep** result, void* context);
/// Drops all the endpoint's operations, and takes no more.
void abandon(Endpoint& endpoint);
/// Drops the operations that use the region, which then never touch their buffers.
void revoke(Endpoint& endpoint, const Region& region);
/// Gives the operation's buffers and context back.
void release(Domain& domain, const Operation& operation);

// wire.cc
void post_carrier(Carrier& carrier);
/// Does what is due. True if more will be.
bool advance(Endpoint& endpoint);
void on_real_completion(Domain& domain, void* context, std::size_t bytes, int error);

// counts.cc
void count_post(Packet::Kind kind);
void count_arrival();
void count_registration();

// atomics.cc
/// Zero if there is no such atomic.
std::size_t element_bytes(fi_datatype type, fi_op op);
void apply_atomic(const Packet& packet, char* memory, const char* operands);

}  // namespace strict
