// The choice of route, against a table. No provider is opened: each target is a value.

#include <catch2/catch.hpp>

#include "osc/routes/choice.h"

namespace transom::osc {
namespace {

constexpr std::uint32_t kPayload = 12 * kKiB;
constexpr std::uint32_t kInt64 = 1U << static_cast<unsigned>(Element::i64);

constexpr PathTraits kMapped{.distance = Distance::local, .mapped = true, .payload = kPayload};
constexpr PathTraits kLocal{.distance = Distance::local, .payload = kPayload};
constexpr PathTraits kTcp{
    .key = KeyState::valid, .software = true, .confirms_writes = true, .payload = 124 * kKiB};
constexpr PathTraits kEmulating{.key = KeyState::valid, .confirms_writes = true, .payload = kPayload};
constexpr PathTraits kNic{.key = KeyState::valid,
                          .offload = {true, true, false},
                          .confirms_writes = true,
                          .payload = kPayload,
                          .small_bytes = 2048};

template <class Field, class Value>
constexpr PathTraits with(PathTraits path, Field PathTraits::*field, Value value) {
  path.*field = value;
  return path;
}

constexpr PathTraits kGpuNic = with(kNic, &PathTraits::device_memory, true);

struct Shape {
  [[nodiscard]] constexpr std::uint64_t block_bytes() const { return block; }
  [[nodiscard]] constexpr Element element() const { return type; }
  [[nodiscard]] constexpr LocalMemory local_memory() const { return local; }

  Opcode opcode;
  std::uint64_t bytes;
  std::uint64_t block;
  Element type;
  LocalMemory local{};
  Op op = Op::sum;
  bool uncontended = false;
};

constexpr Shape put(std::uint64_t bytes, std::uint64_t block = 0, LocalMemory local = {}) {
  return {Opcode::put, bytes, block != 0 ? block : bytes, {}, local};
}
constexpr Shape get(std::uint64_t bytes, std::uint64_t block = 0, LocalMemory local = {}) {
  return {Opcode::get, bytes, block != 0 ? block : bytes, {}, local};
}
constexpr Shape sum(Element element, std::uint64_t bytes = 8) {
  return {Opcode::accumulate, bytes, 0, element};
}

constexpr Shape accumulate_with(Op op, bool uncontended) {
  return {
      op == Op::no_op ? Opcode::get_accumulate : Opcode::accumulate, 8, 8, Element::f64, {}, op, uncontended};
}

TEST_CASE("each operation takes the route in the table") {
  using enum RouteKind;
  struct Row {
    const char* what;
    PathTraits path;
    Shape shape;
    RouteKind route;
  };
  const Row rows[] = {
      {"mapped memory, small", kMapped, put(1), mapped},
      {"mapped memory, large", kMapped, get(1 << 30), mapped},
      {"mapped memory, accumulate", kMapped, sum(Element::f64), mapped},
      {"mapped memory, whatever the setting", with(kMapped, &PathTraits::setting, RouteChoice::frames),
       put(8), mapped},

      {"local peer, below the size", kLocal, put(8191), frames},
      {"local peer, at the size", kLocal, put(8192), cma},
      {"local peer, short blocks", kLocal, get(kMiB, 4095), frames},
      {"local peer, long blocks", kLocal, get(kMiB, 4096), cma},
      {"local peer, accumulate", kLocal, sum(Element::f64, kMiB), frames},
      {"local peer, window on a GPU", with(kLocal, &PathTraits::on_gpu, true), put(kMiB), frames},
      {"local peer, buffer on a GPU", kLocal, put(kMiB, 0, LocalMemory::gpu), frames},
      {"local peer, whose key is not used", with(kLocal, &PathTraits::key, KeyState::refused), put(8),
       frames},
      {"this rank's own memory", with(kMapped, &PathTraits::distance, Distance::self), get(8), mapped},

      {"TCP, small get", kTcp, get(8), frames},
      {"TCP, below the size", kTcp, put(32767), frames},
      {"TCP, at the size", kTcp, put(32768), direct},
      {"TCP, short blocks", kTcp, get(kMiB, 32767), frames},
      {"TCP, accumulate", kTcp, sum(Element::i64, kMiB), frames},
      {"TCP, dynamic window", with(kTcp, &PathTraits::key, KeyState::leased), put(kMiB), direct},
      {"TCP, no registration", with(kTcp, &PathTraits::key, KeyState::none), put(kMiB), frames},
      {"a refused key is reported", with(kTcp, &PathTraits::key, KeyState::refused), put(8), direct},
      {"a refused key is reported under TRANSOM_ROUTE=frames too",
       with(with(kTcp, &PathTraits::key, KeyState::refused), &PathTraits::setting, RouteChoice::frames),
       put(8), direct},
      {"TRANSOM_ROUTE=frames", with(kTcp, &PathTraits::setting, RouteChoice::frames), put(kMiB), frames},
      {"TRANSOM_ROUTE=direct", with(kTcp, &PathTraits::setting, RouteChoice::direct), put(1), direct},

      {"a provider that emulates RMA", kEmulating, get(kMiB), frames},
      {"NIC, small get", kNic, get(8), direct},
      {"NIC, small put", kNic, put(8), direct},
      {"NIC, large put", kNic, put(32768), direct},
      {"NIC, small blocks", kNic, get(kMiB, 2048), frames},
      {"NIC, longer blocks", kNic, get(kMiB, 2049), direct},
      {"NIC, dynamic window", with(kNic, &PathTraits::key, KeyState::leased), get(8), direct},
      {"NIC, unconfirmed writes", with(kNic, &PathTraits::confirms_writes, false), put(kMiB), frames},
      {"NIC that only reads", with(kNic, &PathTraits::offload, fabric::Offload{true, false}), put(8), frames},

      {"MPI_NO_OP beside other origins", kNic, accumulate_with(Op::no_op, false), frames},
      {"MPI_NO_OP alone", kNic, accumulate_with(Op::no_op, true), direct},
      {"MPI_REPLACE alone", kNic, accumulate_with(Op::replace, true), direct},
      {"MPI_SUM alone", kNic, accumulate_with(Op::sum, true), frames},
      {"MPI_REPLACE alone, over TCP", with(kTcp, &PathTraits::setting, RouteChoice::direct),
       accumulate_with(Op::replace, true), frames},

      {"NIC atomics", with(kNic, &PathTraits::nic_elements, kInt64), sum(Element::i64, kMiB), atomics},
      {"NIC atomics, another element", with(kNic, &PathTraits::nic_elements, kInt64), sum(Element::f64),
       frames},
      {"NIC atomics on mapped memory too", with(kMapped, &PathTraits::nic_elements, kInt64),
       sum(Element::i64), atomics},

      {"GPU buffer without FI_HMEM", kNic, put(kMiB, 0, LocalMemory::gpu), frames},
      {"GPU window without FI_HMEM", with(kNic, &PathTraits::on_gpu, true), put(kMiB), frames},
      {"GPU buffer with FI_HMEM", kGpuNic, put(kMiB, 0, LocalMemory::gpu), direct},
      {"GPU buffer with FI_HMEM, small", kGpuNic, get(8, 0, LocalMemory::gpu), frames},
      {"managed memory", kGpuNic, put(kMiB, 0, LocalMemory::gpu_unregistrable), frames},
  };
  for (const Row& row : rows) {
    INFO(row.what);
    CHECK(choose_route(row.path, row.shape) == row.route);
  }
}

TEST_CASE("the fast path is on up to the sizes in the table") {
  CHECK(fast_limits(kMapped) == FastLimits{524287, 16384});
  CHECK(fast_limits(with(kMapped, &PathTraits::distance, Distance::self)) == FastLimits{UINT64_MAX, 16384});
  CHECK(fast_limits(kLocal) == FastLimits{8191, kPayload});
  CHECK(fast_limits(kTcp) == FastLimits{32767, 124 * kKiB});
  CHECK(fast_limits(kEmulating) == FastLimits{kPayload, kPayload});
  CHECK(fast_limits(kNic) == FastLimits{8192, kPayload});
  CHECK(fast_limits(with(kNic, &PathTraits::nic_elements, kInt64)) == FastLimits{8192, 0});
  CHECK(fast_limits(with(kLocal, &PathTraits::on_gpu, true)) == FastLimits{});
  CHECK(fast_limits(with(kTcp, &PathTraits::on_gpu, true)) == fast_limits(kTcp));
}

TEST_CASE("the fast path takes only what the choice would send the same way") {
  PathTraits path = GENERATE(kMapped, kLocal, kTcp, kEmulating, kNic);
  path.setting = GENERATE(RouteChoice::automatic, RouteChoice::direct, RouteChoice::frames);
  path.key = GENERATE(KeyState::none, KeyState::leased, KeyState::valid, KeyState::refused);
  path.nic_elements = GENERATE(0U, kInt64);
  const RouteKind usual = path.mapped ? RouteKind::mapped : RouteKind::frames;
  const RouteKind fast = path.offloaded().rma() ? RouteKind::direct : usual;
  const FastLimits limits = fast_limits(path);
  for (const std::uint64_t bytes : {std::min<std::uint64_t>(1, limits.put_and_get), limits.put_and_get}) {
    if (bytes != 0) CHECK((choose_route(path, put(bytes)) == fast && choose_route(path, get(bytes)) == fast));
  }
  if (limits.accumulate != 0) CHECK(choose_route(path, sum(Element::i64, limits.accumulate)) == usual);
}

TEST_CASE("opcodes keep their numbers, and their properties agree") {
  CHECK(static_cast<int>(Opcode::select) == 7);
  CHECK(static_cast<int>(Opcode::nack) == 23);
  for (int number = 0; number <= UINT8_MAX; ++number) {
    const auto opcode = static_cast<Opcode>(number);
    CHECK((class_of(opcode) == RecordClass::unknown) == (number > 37));
    CHECK((class_of(opcode) == RecordClass::access) == has_place(opcode));
    CHECK(needs_lock(opcode) == (number < 7 || opcode == Opcode::relay_atomic || opcode == Opcode::notify));
  }
}

}  // namespace
}  // namespace transom::osc
