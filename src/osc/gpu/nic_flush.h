// Flushes what the NIC has written to this process's GPUs, for gets. Each GPU has a queue for that alone,
// since any thread that polls may have to flush, and must not wait for a kernel. The engine's lock must be
// free.
#pragma once

#include "osc/gpu/gpu_wait.h"

namespace transom::osc {

/// May wait for a kernel, the first time.
void prepare_nic_flush(mr::Gpu& gpu, const GpuLimits& limits);

/// The device's GPU has been prepared.
void flush_nic_writes(const fabric::Device& device);

}  // namespace transom::osc
