// A libfabric provider for tests. It follows the documented rules of a cluster's provider, carries all
// operations in messages of a real one, and aborts on any breach of the contract.
//
//   FI_PROVIDER_PATH         the folder of libstrict-fi.so
//   FI_STRICT_PROFILE        cxi, efa, verbs, opx or psm3, which replaces the real provider of that name;
//                            or pedant, which makes every demand at once and is called strict
//   FI_STRICT_NAME           another name to take
//   FI_STRICT_FABRIC         the name of its fabric
//   FI_STRICT_FAULTS         separated by commas. At random: again, delay, register, error, and reorder,
//                            which delays every other post, and for longer. Always:
//                              distance    each post leaves after 2 ms, so that those of one trip precede its
//                              replies domain      no domain opens link        all but the first sends fail
//                              stray       an error comes that has no context
//                              congestion  after the first sends, all posts are pushed back for three seconds
//   FI_STRICT_SEED           for the faults
//   FI_STRICT_KEYS           the most remote keys that may be live
//   FI_STRICT_REGISTRATIONS  the most that may be made in all
//   FI_STRICT_CALLS_CUDA     if set, the provider will not promise to leave the CUDA driver alone
//   FI_STRICT_NEEDS_DMABUF   if set, device memory is refused unless it comes with FI_MR_DMABUF
//   FI_STRICT_EMULATES       if set, efa says that it emulates reads and writes
//   FI_STRICT_REVOKES        if set, closing a region that is in use is no breach: as on a NIC, the access
//                            is refused
//
// When an endpoint closes, it prints the most atomics that it had in flight at once.
#pragma once

#include <rdma/fabric.h>

#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>
#include <string_view>

namespace strict {

/// Far below the real limits, so that operations must be cut to fit.
inline constexpr std::size_t kMessageBytes = std::size_t{96} * 1024;
inline constexpr std::size_t kTransmitDepth = 1024;

enum class Waiting : std::uint8_t {
  works,
  /// Each fi_cq_read turns interrupts off until the next fi_trywait, and there is no fi_cq_signal.
  until_next_read,
  /// There is no wait descriptor unless FI_REMOTE_COMM is asked for without FI_LOCAL_COMM.
  if_remote_only,
  /// A wait object is granted, and no use of it works.
  never,
};

struct Profile {
  std::string_view name;
  const char* provider;  ///< As libfabric knows it.
  const char* core;      ///< Of a utility provider; otherwise null.
  std::uint64_t mode;
  int mr_mode;  ///< What it demands.
  std::size_t user_key_bytes;
  std::size_t provider_key_bytes;
  std::uint64_t key_marker;  ///< Set in every provider key.
  std::size_t live_keys;
  std::uint64_t order;
  bool orders_reads_and_writes;  ///< Of any size. Otherwise only writes among themselves.
  bool atomics_cost_order;
  bool delivery_complete;
  Waiting waiting;
  std::size_t inject_bytes;
  std::size_t atomic_count;
  bool multiplies;
  bool device_memory = false;  ///< That of the stand-in GPU drivers.
  int optional_mr_mode = 0;    ///< What it demands if it is offered.
  std::size_t endpoints = 1;   ///< The most that one domain may have.
  std::size_t receives = 32;   ///< Up to 32 it pushes back; where it is fewer, one more is a breach.
  bool multi_receive = false;
  bool lists_gids = false;  ///< Offers an FI_SOCKADDR_IB first, on a port that leads nowhere.
};

/// Empty if it is not set.
std::string variable(const char* name);

/// Null if none is chosen.
const Profile* profile();

[[noreturn]] void breach(std::string_view what);

inline void require(bool holds, std::string_view what) {
  if (!holds) breach(what);
}

/// Decides when to do what a provider may do at any time. Not thread-safe.
class Dice {
 public:
  Dice();

  /// In storms.
  bool pushes_back();
  /// Operations that are not ordered overtake one that is delayed.
  std::uint64_t delay_us();
  bool refuses_registration();
  bool fails_operation();
  [[nodiscard]] bool has(std::string_view fault) const { return faults_.find(fault) != std::string::npos; }

 private:
  bool chance(std::string_view fault, unsigned one_in);

  std::string faults_;
  std::mt19937 random_;
  unsigned storm_ = 0;
};

}  // namespace strict
