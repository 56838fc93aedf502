// The stand-ins' GPUs, with their copies and kernels.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <thread>
#include <utility>

#include "core.h"
#include "osc/handlers/proxy_access.h"

namespace stand_in {
namespace {

using std::chrono::steady_clock;

std::atomic<bool> copies_fail{false};
std::atomic<int> delay_ms{0};

/// The GPU's memory may be a window's, and the copy another rank's. ThreadSanitizer sees the host's side.
template <class Access>
void touch(Side side, const Access& access) {
  const Allocation* found = allocation_at(side.address);
  if (found != nullptr && found->kind != Allocation::Kind::pinned) return transom::osc::by_proxy(access);
  access();
}

long* word_at(const long* device) {
  const auto address = reinterpret_cast<Address>(device);
  return reinterpret_cast<long*>(resolve(allocation_at(address)->gpu->vendor, address, sizeof(long)));
}

void launch_on(const void* memory, Job kernel) {
  allocation_at(reinterpret_cast<Address>(memory))->gpu->launch(std::move(kernel));
}

}  // namespace

Lock lock_all() {
  static auto& mutex = *new std::mutex;
  Lock lock(mutex);
  // Nothing tells when a register is written, but no one has looked at the memory since.
  for (int ordinal = 0; ordinal < kGpus; ++ordinal) {
    Gpu& gpu = gpu_of(Vendor::rocm, ordinal);
    if (std::atomic_ref(gpu.flush_register).load() != 0) gpu.flush();
  }
  return lock;
}

void breach(const char* what) {
  std::fprintf(stderr, "stand-in driver: breach of contract: %s\n", what);
  std::abort();
}

Gpu& gpu_of(Vendor vendor, int ordinal) {
  using enum Vendor;
  static auto& all =
      *new std::array<Gpu, 6>{{{cuda, 0}, {cuda, 1}, {rocm, 0}, {rocm, 1}, {level_zero, 0}, {level_zero, 1}}};
  return all.at((static_cast<int>(vendor) - 1) * kGpus + ordinal);
}

void Queue::add(Job job) {
  if (std::exchange(parted_, false) || groups_.empty()) groups_.emplace_back();
  groups_.back().push_back(std::move(job));
  asked_ = false;
}

bool Queue::run() {
  for (; !groups_.empty(); groups_.pop_front()) {
    for (std::vector<Job>& group = groups_.front(); !group.empty(); group.pop_back()) {
      if (!group.back()()) return false;
    }
  }
  return true;
}

Queue::State Queue::result() {
  if (copies_fail && !groups_.empty()) return groups_.clear(), State::failed;
  return run() ? State::idle : State::busy;
}

void Gpu::launch(Job kernel) {
  kernels.add_barrier();
  kernels.add(std::move(kernel));
}

void Gpu::await_kernels(Lock& lock) {
  while (!kernels.run()) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    lock = lock_all();
  }
}

Job make_copy(Vendor vendor, Side to, Side from, std::size_t width, std::size_t height) {
  const auto locate = [=](Side side) {
    return resolve(vendor, side.address, (height - 1) * side.pitch + width);
  };
  if (width == 0 || height == 0 || to.pitch < width || from.pitch < width || locate(to) == nullptr ||
      locate(from) == nullptr)
    return {};
  const auto due = steady_clock::now() + std::chrono::milliseconds(delay_ms.exchange(0));
  return [=, into = locate(to), out_of = locate(from)] {
    if (steady_clock::now() < due) return false;
    if (locate(to) != into || locate(from) != out_of) breach("memory was freed under a copy");
    std::vector<char> bus(width);
    for (std::size_t row = 0; row < height; ++row) {
      touch(from, [&] { std::memcpy(bus.data(), out_of + row * from.pitch, width); });
      touch(to, [&] { std::memcpy(into + row * to.pitch, bus.data(), width); });
    }
    return true;
  };
}

bool copy_now(Vendor vendor, Address to, Address from, std::size_t bytes) {
  char* into = resolve(vendor, to, bytes);
  const char* out_of = resolve(vendor, from, bytes);
  return into != nullptr && out_of != nullptr && std::memcpy(into, out_of, bytes) != nullptr;
}

}  // namespace stand_in

using namespace stand_in;

void stand_in_fail_copies(int on) { copies_fail = on != 0; }

void stand_in_delay_copy(int milliseconds) { delay_ms = milliseconds; }

void stand_in_await_word(const long* word) {
  const Lock lock = lock_all();
  launch_on(word, [at = word_at(word)] { return std::atomic_ref(*at).load() != 0; });
}

void stand_in_copy_word(long* to, const long* from) {
  const Lock lock = lock_all();
  launch_on(to, [into = word_at(to), out_of = word_at(from)] { return *into = *out_of, true; });
}

void stand_in_occupy(const void* memory, int milliseconds) {
  const Lock lock = lock_all();
  launch_on(memory, [end = steady_clock::now() + std::chrono::milliseconds(milliseconds)] {
    return steady_clock::now() >= end;
  });
}
