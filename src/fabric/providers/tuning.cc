#include "fabric/providers/tuning.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/bytes.h"
#include "fabric/api/library.h"
#include "fabric/providers/quirks.h"

namespace transom::fabric {
namespace {

constexpr const char* kSharedReceives = "FI_OFI_RXM_USE_SRX";
constexpr const char* kReceiveDepth = "FI_OFI_RXM_MSG_RX_SIZE";
constexpr const char* kUniverse = "FI_UNIVERSE_SIZE";
constexpr const char* kCacheBytes = "FI_MR_CACHE_MAX_SIZE";

/// RxM pins its buffers in chunks of this many, each with a header of some 400 bytes.
constexpr std::size_t kChunkBuffers = 1024;
constexpr std::size_t kBufferOverhead = 512;
/// Half of RxM's own size, which halves those chunks. A full frame then travels in two segments.
constexpr std::size_t kBufferBytes = 8 * kKiB;
/// Leaves the other half of the first chunk to messages that wait for our receives.
constexpr std::size_t kSharedDepth = kChunkBuffers / 2;
constexpr std::size_t kRxmSharedDepth = 4096;
constexpr std::size_t kRxmConnectionDepth = 128;
/// Up to here, the buffers of each connection take less than RxM's own shared queue.
constexpr int kFewRanks = 32;

/// RxM gives its completion queue 128 entries for each rank of the universe, though no more than 2,048 sends
/// are ever in flight. With this many the queue fits the smallest device, Soft-RoCE, at any job size.
constexpr int kMaxUniverse = 128;
constexpr int kMinUniverse = 16;
constexpr int kLibraryUniverse = 1024;

/// The cache takes entries while it holds less than its size, so it can pin the sum of these two.
constexpr std::size_t kCacheSize = 12 * kMiB;
constexpr std::size_t kCacheEntryBytes = 8 * kMiB;

/// tcp makes 1,024 entries at once, each with room for an unexpected tagged message. Transom sends none.
constexpr std::size_t kTcpEntryBytes = 256;

bool sizes_are_ours = false;

/// As libfabric reads it; `fallback` if it is not set.
template <class Value>
Value parameter(const char* name, Value fallback) {
  const std::string text = environment_value(name);
  return text.empty() ? fallback : static_cast<Value>(std::strtol(text.c_str(), nullptr, 0));
}

}  // namespace

void start_library(int ranks) {
  static std::once_flag once;
  std::call_once(once, [ranks] {
    // libfabric defines its variables when it starts, and reads these only then.
    std::size_t universe = 0;
    if (library().param_get(nullptr, "universe_size", &universe) != -FI_ENOENT) return;
    ScopedDefaults::List sizes{{"FI_OFI_RXM_BUFFER_SIZE", std::to_string(kBufferBytes)},
                               {"FI_TCP_MAX_RX_SIZE", std::to_string(kTcpEntryBytes)}};
    if (::access("/sys/class/cxi", F_OK) == 0) {
      // cxi sizes its flow control by the universe, and keeps windows in its cache too.
      sizes.emplace_back(kUniverse, std::to_string(std::max(ranks, kLibraryUniverse)));
    } else {
      sizes.emplace_back(kUniverse, std::to_string(ranks != 0 ? std::clamp(ranks, kMinUniverse, kMaxUniverse)
                                                              : kMaxUniverse));
      sizes.emplace_back(kCacheBytes, std::to_string(kCacheSize));
    }
    // Without a shared queue, the depth is that of each connection.
    if (std::getenv(kSharedReceives) == nullptr)
      sizes.emplace_back(kReceiveDepth, std::to_string(kSharedDepth));
    const ScopedDefaults defaults(sizes);
    library().start();
    sizes_are_ours = true;
  });
}

ScopedDefaults Tuning::apply() const {
  return ScopedDefaults(shared_receives ? ScopedDefaults::List{{kSharedReceives, "1"}}
                                        : ScopedDefaults::List{});
}

Tuning tuning_for(const fi_info& info, int ranks) {
  if (name_of(info) != "verbs;ofi_rxm") return {};
  const bool decided = std::getenv(kSharedReceives) != nullptr;
  const std::size_t depth =
      parameter(kReceiveDepth, sizes_are_ours && !decided ? kSharedDepth : kRxmSharedDepth);
  const std::size_t chunk = kChunkBuffers * (info.tx_attr->inject_size + kBufferOverhead);
  Tuning tuning;
  tuning.shared_receives = !decided && (depth <= kChunkBuffers || ranks > kFewRanks);
  const std::size_t receives = tuning.shared_receives ? depth
                                                      : parameter(kReceiveDepth, kRxmConnectionDepth) *
                                                            std::clamp(ranks - 1, 1, kFewRanks);
  tuning.receive_bytes = round_up(receives, kChunkBuffers) / kChunkBuffers * chunk;
  tuning.send_bytes = chunk;
  tuning.max_cached_bytes = parameter(kCacheBytes, kCacheEntryBytes);
  return tuning;
}

}  // namespace transom::fabric
