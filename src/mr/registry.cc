#include "mr/registry.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "base/random.h"
#include "mr/gpu/driver.h"
#include "os/engine_lock.h"

namespace transom::mr {
namespace {

/// Most providers find device memory by its address, and export a dmabuf themselves if their NIC needs one.
/// They can do that only for the vendors that libfabric was built for.
template <class Make>
void register_device_memory(fabric::Memory memory, const fabric::Traits& traits, const Make& make) {
  Gpu& gpu = Gpu::of(*memory.device);
  gpu.within([&] {
    const auto refusal = capture_error([&] { make(memory); });
    if (!refusal) return;
    const auto exported =
        traits.dmabuf ? gpu.export_dmabuf(address_of(memory.base), memory.bytes) : std::nullopt;
    if (!exported) throw Error(*refusal);
    memory.dmabuf = &exported->dmabuf;
    make(memory);  // The registration holds the file from here on.
  });
}

}  // namespace

Registration::Registration(Registry& registry) : registry_(registry), requested_(registry.draw()) {}

Registration::~Registration() {
  // The region goes first, so that its value cannot be drawn again while it is open.
  region_.reset();
  if (key_.kind != KeyKind::none) key_.note(trace::KeyStep::closed);
  const std::lock_guard lock(registry_.mutex_);
  registry_.requested_.erase(requested_);
}

Registry::Registry(fabric::Registrar& registrar, int own_rank)
    : registrar_(registrar),
      rules_{registrar.traits().provider_keys ? KeyKind::provider : KeyKind::user,
             registrar.traits().key_bytes, registrar.traits().virtual_addresses},
      own_rank_(own_rank) {}

std::uint64_t Registry::draw() {
  constexpr int kAttempts = 1000;
  const std::lock_guard lock(mutex_);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::uint64_t value = random_word() >> (64 - 8 * rules_.bytes);
    if (rules_.admit(value) && requested_.insert(value).second) return value;
  }
  fail(Errc::no_memory, "the provider's ", int{rules_.bytes}, "-byte keys are used up");
}

std::unique_ptr<Registration> Registry::open(const fabric::Memory& memory, fabric::Access access,
                                             fabric::Lifetime lifetime, const fabric::Endpoint* endpoint) {
  TRANSOM_ASSERT(engine_unlocked());
  std::unique_ptr<Registration> registration(new Registration(*this));
  const auto make = [&](const fabric::Memory& named) {
    registration->region_ =
        registrar_.register_memory(named, access, lifetime, registration->requested_, endpoint);
  };
  ++registering_;
  const auto failure = capture_error(
      [&] { memory.device ? register_device_memory(memory, registrar_.traits(), make) : make(memory); });
  --registering_;
  if (failure) throw Error(*failure);
  return registration;
}

std::unique_ptr<Registration> Registry::expose(const fabric::Memory& memory, Handle window, KeyUse use) {
  auto registration = open(memory, fabric::Access::remote, fabric::Lifetime::lasting);
  KeyDescriptor key{
      .value = registration->region_->key(),
      .start = rules_.virtual_addresses ? static_cast<std::uint64_t>(address_of(memory.base)) : 0,
      .length = memory.bytes,
      .generation = ++generation_,
      .window = window,
      .owner = own_rank_,
      .kind = rules_.kind,
      .bytes = rules_.bytes,
      .virtual_addresses = static_cast<std::uint8_t>(rules_.virtual_addresses),
      .use = use};
  key.checksum = key.expected_checksum();
  if (!rules_.admit(key.value)) {
    throw Error(Errc::invalid_key, "the provider registered the memory but gave no usable key", key.fields());
  }
  if (rules_.kind == KeyKind::user && key.value != registration->requested_) {
    throw Error(Errc::invalid_key, concat("the provider was asked for key ", Hex{registration->requested_}),
                key.fields());
  }
  registration->key_ = key;
  key.note(trace::KeyStep::created);
  return registration;
}

std::unique_ptr<Registration> Registry::prepare(const fabric::Memory& memory, fabric::Access access,
                                                const fabric::Endpoint* endpoint) {
  return open(memory, access, fabric::Lifetime::transfer, endpoint);
}

std::unique_ptr<Registration> Registry::pin(std::span<std::byte> buffer, const fabric::Endpoint* endpoint) {
  if (!registrar_.traits().pins) return nullptr;
  return open({buffer.data(), buffer.size()}, fabric::Access::destination, fabric::Lifetime::lasting,
              endpoint);
}

RemoteKey Registry::accept(const KeyDescriptor& key, const KeyClaim& claim) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(closed_.begin(), closed_.end(),
                                  [&](const Closed& closed) { return closed.checksum == key.checksum; });
  return {key, rules_, claim,
          found != closed_.end() ? std::optional(Clock::now() - found->time) : std::nullopt};
}

void Registry::note_closed(const KeyDescriptor& key) {
  // An older key is still refused, as one of another window; the error just does not say that it was closed.
  constexpr std::size_t kRemembered = 256;
  const std::lock_guard lock(mutex_);
  if (closed_.size() == kRemembered) closed_.pop_front();
  closed_.push_back({key.checksum, Clock::now()});
}

void Registry::require_provider_keys() {
  // Twice, because a provider with short keys may choose the value that was asked for by chance.
  std::uint64_t word = 0;
  for (int attempt = 0; attempt < 2; ++attempt) {
    const auto probe = open({&word, sizeof word}, fabric::Access::remote, fabric::Lifetime::lasting);
    if (probe->region_->key() != probe->requested_) return;
  }
  fail(Errc::setup, "TRANSOM_KEYS=provider, but ", registrar_.traits().provider, " does not choose keys");
}

}  // namespace transom::mr
