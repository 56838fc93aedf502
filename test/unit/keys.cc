#include <catch2/catch.hpp>
#include <functional>
#include <set>

#include "base/bytes.h"
#include "matchers.h"
#include "mr/registry.h"

namespace transom::mr {
namespace {

/// A provider whose keys are what `issue` makes of the requested one.
class FakeProvider final : public fabric::Registrar {
 public:
  FakeProvider(std::uint8_t key_bytes, bool provider_keys) {
    properties.key_bytes = key_bytes;
    properties.provider_keys = provider_keys;
  }

  [[nodiscard]] const fabric::Traits& traits() const noexcept override { return properties; }
  std::unique_ptr<fabric::Region> register_memory(const fabric::Memory& /*memory*/, fabric::Access /*access*/,
                                                  fabric::Lifetime /*lifetime*/, std::uint64_t requested_key,
                                                  const fabric::Endpoint* /*endpoint*/) override {
    return std::make_unique<FakeRegion>(issue(requested_key), open_regions);
  }

  fabric::Traits properties;
  std::function<std::uint64_t(std::uint64_t)> issue = [](std::uint64_t requested) { return requested; };
  int open_regions = 0;

 private:
  struct FakeRegion final : fabric::Region {
    FakeRegion(std::uint64_t issued, int& counter) : value(issued), open(++counter) {}
    ~FakeRegion() override { --open; }
    [[nodiscard]] std::uint64_t key() const noexcept override { return value; }
    [[nodiscard]] void* descriptor() const noexcept override { return nullptr; }

    std::uint64_t value;
    int& open;
  };
};

constexpr int kOwner = 3;
constexpr Handle kWindow{0x100000007};
std::array<std::byte, 64> memory;
constexpr KeyClaim kClaim{kOwner, kWindow, KeyUse::window, sizeof memory};

std::unique_ptr<Registration> expose(Registry& registry) {
  return registry.expose({memory.data(), memory.size()}, kWindow, KeyUse::window);
}

TEST_CASE("user keys fit their size and differ from all live ones") {
  FakeProvider provider(1, false);
  Registry registry(provider, kOwner);
  std::vector<std::unique_ptr<Registration>> live;
  std::set<std::uint64_t> values;
  while (values.size() == live.size() && live.size() < 200) {
    values.insert(live.emplace_back(expose(registry))->key().value);
  }
  CHECK(values.size() == 200);
  CHECK(*values.rbegin() <= 0xff);
  CHECK(error_of([&] {
          while (live.size() < 257) live.push_back(expose(registry));
        }) == Errc::no_memory);
  live.clear();
  CHECK(provider.open_regions == 0);
}

TEST_CASE("a provider key passes whole, and its generation tells recurrences apart") {
  FakeProvider provider(4, true);
  provider.issue = [](std::uint64_t) { return 0xc000000000000123; };
  Registry registry(provider, kOwner);
  const KeyDescriptor first = expose(registry)->key();
  const KeyDescriptor second = expose(registry)->key();
  CHECK(registry.accept(second, kClaim).span(0, 1).key() == 0xc000000000000123);
  CHECK(first.generation != second.generation);
}

TEST_CASE("a registration that yields no key, or not the requested one, is refused and closed") {
  const bool provider_keys = GENERATE(false, true);
  FakeProvider provider(8, provider_keys);
  provider.issue = [&](std::uint64_t requested) { return provider_keys ? UINT64_MAX : requested ^ 1; };
  Registry registry(provider, kOwner);
  CHECK(error_of([&] { expose(registry); }) == Errc::invalid_key);
  CHECK(provider.open_regions == 0);
}

TEST_CASE("a provider that only pretends to choose keys is found out") {
  FakeProvider provider(8, true);
  Registry registry(provider, kOwner);
  CHECK(error_of([&] { registry.require_provider_keys(); }) == Errc::setup);
  provider.issue = [](std::uint64_t) { return 1; };
  CHECK(error_of([&] { registry.require_provider_keys(); }) == Errc::none);
}

TEST_CASE("a key that is damaged, foreign or of the wrong kind never becomes usable") {
  FakeProvider provider(4, false);
  Registry registry(provider, kOwner);
  const KeyDescriptor good = expose(registry)->key();
  const auto verdict = [&](const KeyDescriptor& key) {
    return error_of([&] { std::ignore = registry.accept(key, kClaim); });
  };
  const auto forged = [&](const std::function<void(KeyDescriptor&)>& change) {
    KeyDescriptor key = good;
    change(key);
    key.checksum = key.expected_checksum();
    return verdict(key);
  };
  REQUIRE(verdict(good) == Errc::none);
  for (std::size_t bit = 0; bit < 8 * sizeof good; ++bit) {
    KeyDescriptor damaged = good;
    std::as_writable_bytes(std::span(&damaged, 1))[bit / 8] ^= std::byte{1} << bit % 8;
    REQUIRE(verdict(damaged) == Errc::invalid_key);
  }
  CHECK(forged([](KeyDescriptor& key) { key.value = UINT64_MAX; }) == Errc::invalid_key);
  CHECK(forged([](KeyDescriptor& key) { key.value |= std::uint64_t{1} << 32; }) == Errc::invalid_key);
  CHECK(forged([](KeyDescriptor& key) { key.kind = KeyKind::provider; }) == Errc::invalid_key);
  CHECK(forged([](KeyDescriptor& key) { key.bytes = 8; }) == Errc::invalid_key);
  CHECK(forged([](KeyDescriptor& key) { key.virtual_addresses = 1; }) == Errc::invalid_key);
  CHECK(forged([](KeyDescriptor& key) { ++key.owner; }) == Errc::invalid_key);
  CHECK(forged([](KeyDescriptor& key) { key.window = Handle{0x300000007}; }) == Errc::invalid_key);
  CHECK(forged([](KeyDescriptor& key) { key.use = KeyUse::lease; }) == Errc::invalid_key);
  CHECK(forged([](KeyDescriptor& key) { ++key.length; }) == Errc::invalid_key);
  CHECK(forged([](KeyDescriptor& key) { key.start = UINT64_MAX - 3; }) == Errc::invalid_key);
}

TEST_CASE("a closed key is refused, and its value may come again with a new one") {
  FakeProvider provider(8, true);
  provider.issue = [](std::uint64_t) { return 1; };
  Registry registry(provider, kOwner);
  const KeyDescriptor old = expose(registry)->key();
  registry.note_closed(old);
  CHECK(error_of([&] { std::ignore = registry.accept(old, kClaim); }) == Errc::invalid_key);
  CHECK(error_of([&] { std::ignore = registry.accept(expose(registry)->key(), kClaim); }) == Errc::none);
}

TEST_CASE("a key gives spans only within its range, in the provider's way of addressing") {
  FakeProvider provider(8, false);
  provider.properties.virtual_addresses = GENERATE(false, true);
  Registry registry(provider, kOwner);
  const RemoteKey key = registry.accept(expose(registry)->key(), kClaim);
  const std::uint64_t start = provider.properties.virtual_addresses ? address_of(memory.data()) : 0;
  CHECK(key.span(56, 8).address() == start + 56);
  CHECK(error_of([&] { std::ignore = key.span(57, 8); }) == Errc::invalid_key);
  CHECK(error_of([&] { std::ignore = key.span(UINT64_MAX - 3, 8); }) == Errc::invalid_key);
  CHECK(error_of([&] { std::ignore = key.span(0, 0); }) == Errc::invalid_key);
}

}  // namespace
}  // namespace transom::mr
