// The sizes at which Transom takes another path. The model's tour goes to both sides of each, so a new
// threshold in the code belongs here too.
#pragma once

#include <array>
#include <vector>

/// Of one contiguous operation, in bytes.
inline constexpr std::array kOperationThresholds{
    64,         // What a provider injects; RxM over TCP.
    192,        // The same for cxi.
    240,        // PutReservations::kMaxBytes, less a record's header and place.
    256,        // kWideBytes
    512,        // RmaEndpoint::kShortSlotBytes
    1536,       // Half of kRingBatch, from where an operation asks for its ack at once.
    2 << 10,    // TRANSOM_SMALL_SIZE
    3 << 10,    // kRingBatch
    4 << 10,    // kMaxParked
    6 << 10,    // Twice kRingBatch, from where a write is sent in halves.
    8 << 10,    // kCmaBytes, RmaEndpoint::kSlotBytes, and RxM's buffers.
    12 << 10,   // kSmallPayload
    16 << 10,   // kAccumulateBytes, kAtomicBytesPerPeer
    30 << 10,   // Half of kLargeBatch, likewise.
    32 << 10,   // kDirectBlockBytes
    60 << 10,   // kLargeBatch
    64 << 10,   // Ring::kBytes, kAlwaysCmaBytes, kJointCmaBytes, and the longest fi_atomic.
    120 << 10,  // Twice kLargeBatch.
    124 << 10,  // kLargePayload
    127 << 10,  // kStreamPieceBytes
    128 << 10,  // An accumulate's slice on a GPU.
    256 << 10,  // StagingBuffer::kSliceBytes
    512 << 10,  // Credits::kWindow, kJointMappedBytes
};

/// The same, but only for puts and gets.
inline constexpr std::array kTransferThresholds{
    1 << 20,  // kPieceBytes
    4 << 20,  // kBytesPerPeer, JointCopy::kMaxBytes
};

/// Of each block of a scattered operation, in bytes.
inline constexpr std::array kBlockThresholds{
    16,        // The longest with a copying loop of its own.
    2 << 10,   // TRANSOM_SMALL_SIZE
    4 << 10,   // kCmaBlockBytes
    32 << 10,  // kDirectBlockBytes
};

/// Of the number of blocks, which come in runs of two.
inline constexpr std::array kBlockCountThresholds{
    64,   // kPiecesPerPeer
    128,  // Chunk::kMaxRuns
    256,  // kMaxTransfers, and the blocks of one cross-memory call.
};

/// Of a rank's part of a window, in bytes: kMaxCounterBytes, Arena::kLargestInSlab.
inline constexpr int kWindowThreshold = 64 << 10;

/// The size of an operation.
struct Extent {
  int item_bytes;
  int block_items;
  int blocks = 1;
  bool accumulates = true;
};

/// Each threshold, and one step to either side of it.
inline std::vector<Extent> extents_at_thresholds() {
  std::vector<Extent> all;
  for (const int step : {-1, 0, 1}) {
    for (const int bytes : kOperationThresholds) {
      const int item_bytes = bytes <= 32 << 10 && step != 0 ? 1 : 8;
      all.push_back({item_bytes, bytes / item_bytes + step});
    }
    for (const int bytes : kTransferThresholds) all.push_back({8, bytes / 8 + step, 1, false});
    for (const int bytes : kBlockThresholds) all.push_back({4, bytes / 4 + step, 3});
    for (const int blocks : kBlockCountThresholds) all.push_back({4, 3, blocks + step});
    all.push_back({8, (4 << 10) / 8, 256 + step, false});  // As many blocks again, long enough for CMA.
  }
  return all;
}
