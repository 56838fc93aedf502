// Random legal programs against a sequential model.
//
// Usage: model [FIRST_SEED [PROGRAMS]]
//        model tour [SEED]
//
// All ranks generate the same program and play all of it on a model of every rank's memory. Each
// issues its own operations, then compares its memory and its results with the model's. With
// TEST_MEMORY, each buffer and each rank's part of the window is of a random kind, on a random GPU.
//
// A few random programs miss much. A tour leaves to chance only the data and the order: on each flavor of
// window it has each kind of epoch, with one thread and with several, and each use of each size that
// thresholds.h lists.

#include <array>
#include <cstring>
#include <deque>
#include <memory>
#include <string_view>
#include <thread>

#include "random_type.h"
#include "test.h"
#include "thresholds.h"

namespace {

using Memory = std::vector<unsigned char>;

constexpr MPI_Aint kWindowBytes = 3 << 20;
constexpr MPI_Aint kTourWindowBytes = kTransferThresholds.back() + kWindowThreshold;
constexpr int kEpochs = 6;
constexpr int kVariants = 4;
constexpr int kThreads = 3;

enum class Call { put, get, accumulate, get_accumulate, fetch_and_op, compare_and_swap };
enum class Sync { fence, pscw, lock, lock_all };
enum class Use { put, get, contend, order, fetch };

/// How an epoch is opened, driven and closed.
struct Style {
  Sync sync;
  int variant;
  int threads;
};

Style random_style(Random& random) {
  return {static_cast<Sync>(below(random, 4)), below(random, kVariants),
          below(random, 3) == 0 ? kThreads : 1};
}

/// One stop of a tour.
struct Stop {
  Extent extent;
  Use use;
};

template <class Item>
Item read_item(const Memory& memory, MPI_Aint start, int index) {
  Item value = 0;
  std::memcpy(&value, &memory.at(start + index * sizeof value), sizeof value);
  return value;
}

template <class Item>
void write_item(Memory& memory, MPI_Aint start, int index, Item value) {
  std::memcpy(&memory.at(start + index * sizeof value), &value, sizeof value);
}

std::uint64_t combine(MPI_Op op, std::uint64_t old, std::uint64_t operand) {
  if (op == MPI_SUM) return old + operand;
  if (op == MPI_PROD) return old * operand;
  if (op == MPI_MAX) return std::max(old, operand);
  if (op == MPI_BXOR) return old ^ operand;
  return op == MPI_REPLACE ? operand : old;
}

MPI_Datatype unsigned_type(int bytes) {
  if (bytes == 1) return MPI_UINT8_T;
  return bytes == 4 ? MPI_UINT32_T : MPI_UINT64_T;
}

Memory noise(Random& random, std::size_t bytes) {
  std::uint64_t state = random();
  const int words = static_cast<int>(bytes / sizeof state) + 1;
  Memory memory(words * sizeof state);
  for (int i = 0; i < words; ++i) {
    state = state * 6364136223846793005 + 1;
    write_item(memory, 0, i, state ^ state >> 32);
  }
  memory.resize(bytes);
  return memory;
}

/// A kind of memory, and the GPU in whose context it is handled. MPI is called outside all contexts.
struct Place {
  explicit Place(std::uint64_t seed) {
    if (!gpu_wanted()) return;
    Random random(seed);
    kind = std::array{SYSTEM, DEVICE, DEVICE, DEVICE, MANAGED, PINNED}.at(below(random, 6));
    gpu = below(random, 2 * vendors_wanted());
  }

  template <class Work>
  void within(const Work& work) const {
    if (kind != SYSTEM) enter_gpu(gpu);
    work();
    if (kind != SYSTEM) leave_gpu();
  }

  void write(void* to, const Memory& memory) const {
    within([&] { copy_kind(kind, to, memory.data(), memory.size()); });
  }

  [[nodiscard]] bool holds(const void* at, const Memory& expected) const {
    if (kind == SYSTEM) return std::memcmp(at, expected.data(), expected.size()) == 0;
    Memory found(expected.size());
    within([&] { copy_kind(kind, found.data(), at, found.size()); });
    return found == expected;
  }

  [[nodiscard]] std::shared_ptr<unsigned char> copy_of(const Memory& memory) const {
    void* data = nullptr;
    within([&] { data = allocate_kind(kind, memory.size()); });
    write(data, memory);
    return {static_cast<unsigned char*>(data),
            [*this](void* freed) { within([&] { free_kind(kind, freed); }); }};
  }

  int kind = SYSTEM;
  int gpu = 0;
};

/// A part of one target's memory that one epoch uses in one way.
struct Slot {
  int target;
  MPI_Aint offset;
  int item_bytes;
  Shape shape;
  bool exact = false;  ///< The origin's buffers are contiguous, so that this shape decides the path.

  [[nodiscard]] int items() const { return static_cast<int>(shape.places.size()); }
};

/// A buffer at the origin.
struct Local {
  Local(Random& random, const Slot& slot)
      : shape(slot.exact ? Shape(random(), slot.items(), 1) : Shape(random, slot.items())),
        memory(noise(random, static_cast<std::size_t>(shape.span) * slot.item_bytes)),
        from_bottom(below(random, 6) == 0),
        place(shape.seed) {}

  Shape shape;
  Memory memory;  ///< What it holds at first.
  bool from_bottom;
  Place place;
  std::shared_ptr<unsigned char> data;  ///< Only at its origin.
};

/// A Local as the arguments of a call. The datatype is freed as soon as the call has returned.
class Arguments {
 public:
  Arguments(Local& local, int item_bytes) : maker_(local.shape.seed, unsigned_type(item_bytes)) {
    address = local.data.get() + static_cast<MPI_Aint>(local.shape.origin) * item_bytes;
    count = local.shape.count;
    type = local.shape.type(maker_, unsigned_type(item_bytes));
    if (!local.from_bottom) return;
    MPI_Aint absolute = 0;
    MPI_Get_address(address, &absolute);
    MPI_Type_create_hindexed_block(1, count, &absolute, type, &absolute_);
    MPI_Type_commit(&absolute_);
    address = MPI_BOTTOM;
    count = 1;
    type = absolute_;
  }
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() {
    if (absolute_ != MPI_DATATYPE_NULL) MPI_Type_free(&absolute_);
  }

  void* address;
  int count;
  MPI_Datatype type;

 private:
  TypeMaker maker_;
  MPI_Datatype absolute_ = MPI_DATATYPE_NULL;
};

struct Operation {
  const Slot& slot;
  Call call;
  MPI_Op op;
  int thread;
  bool with_request;
  Local operand;
  Local result;
  Memory expected_result{};
  std::uint64_t comparand = 0;
  std::shared_ptr<unsigned char> comparand_data{};

  [[nodiscard]] bool fetches() const { return call != Call::put && call != Call::accumulate; }

  void play(Memory& target) {
    expected_result = result.memory;
    if (slot.item_bytes == 1) return play_items<std::uint8_t>(target);
    slot.item_bytes == 4 ? play_items<std::uint32_t>(target) : play_items<std::uint64_t>(target);
  }

  template <class Item>
  void play_items(Memory& target) {
    for (int i = 0; i < slot.items(); ++i) {
      const Item old = read_item<Item>(target, slot.offset, slot.shape.places[i]);
      const Item value = read_item<Item>(operand.memory, 0, operand.shape.places[i]);
      if (fetches()) write_item(expected_result, 0, result.shape.places[i], old);
      if (call == Call::compare_and_swap) comparand = old ^ (value & 1);
      write_item<Item>(target, slot.offset, slot.shape.places[i],
                       call == Call::compare_and_swap && comparand != old ? old : combine(op, old, value));
    }
  }

  void make_buffers() {
    for (Local* local : {&operand, &result}) local->data = local->place.copy_of(local->memory);
    if (call != Call::compare_and_swap) return;
    Memory bytes(sizeof comparand);
    write_item(bytes, 0, 0, comparand);
    comparand_data = Place(comparand).copy_of(bytes);
  }

  void issue(const window& on) {
    MPI_Datatype item = unsigned_type(slot.item_bytes);
    TypeMaker maker(slot.shape.seed, item);
    MPI_Datatype type = slot.shape.type(maker, item);
    const int count = slot.shape.count;
    const int to = slot.target;
    const MPI_Aint start = on.at[to] + slot.offset;
    const MPI_Aint at = start + static_cast<MPI_Aint>(slot.shape.origin) * slot.item_bytes;
    const Arguments a(operand, slot.item_bytes);
    const Arguments r(result, slot.item_bytes);
    MPI_Request request = MPI_REQUEST_NULL;
    if (call == Call::fetch_and_op) {
      MPI_Fetch_and_op(operand.data.get(), result.data.get(), item, to, start, op, on.win);
    } else if (call == Call::compare_and_swap) {
      MPI_Compare_and_swap(operand.data.get(), comparand_data.get(), result.data.get(), item, to, start,
                           on.win);
    } else if (call == Call::put) {
      with_request ? MPI_Rput(a.address, a.count, a.type, to, at, count, type, on.win, &request)
                   : MPI_Put(a.address, a.count, a.type, to, at, count, type, on.win);
    } else if (call == Call::get) {
      with_request ? MPI_Rget(r.address, r.count, r.type, to, at, count, type, on.win, &request)
                   : MPI_Get(r.address, r.count, r.type, to, at, count, type, on.win);
    } else if (call == Call::accumulate) {
      with_request ? MPI_Raccumulate(a.address, a.count, a.type, to, at, count, type, op, on.win, &request)
                   : MPI_Accumulate(a.address, a.count, a.type, to, at, count, type, op, on.win);
    } else if (with_request) {
      MPI_Rget_accumulate(a.address, a.count, a.type, r.address, r.count, r.type, to, at, count, type, op,
                          on.win, &request);
    } else {
      MPI_Get_accumulate(a.address, a.count, a.type, r.address, r.count, r.type, to, at, count, type, op,
                         on.win);
    }
    if (request == MPI_REQUEST_NULL) return;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    completed_locally();
  }

  /// The result must be there, and the operand may be overwritten.
  void completed_locally() {
    CHECK(result.place.holds(result.data.get(), expected_result));
    operand.place.write(operand.data.get(), Memory(operand.memory.size(), 0xee));
  }
};

class Epoch {
 public:
  Epoch(Random& random, std::vector<Memory>& model, Place place, Style style)
      : random_(random),
        model_(model),
        place_(place),
        sync_(style.sync),
        variant_(style.variant),
        threads_(style.threads),
        used_(ranks) {}

  /// A few slots on each target, as far as they fit.
  void add_random_slots(bool only_small) {
    for (int target = 0; target < ranks; ++target) {
      for (int slots = below(random_, 7); slots > 0; --slots) {
        const int item_bytes = std::array{1, 4, 8, 8}.at(below(random_, 4));
        const Slot* slot = add_slot(target, item_bytes, {random_, random_items(item_bytes, only_small)});
        if (slot == nullptr) continue;
        const int origin = below(random_, ranks);
        const int thread = below(random_, threads_);
        add_use(*slot, static_cast<Use>(below(random_, 4)), origin, thread);
      }
    }
  }

  /// Between two ranks. False if no target has room for it.
  bool add_stop(const Stop& stop) {
    const int target = static_cast<int>(std::min_element(used_.begin(), used_.end()) - used_.begin());
    const Extent& extent = stop.extent;
    Slot* slot = add_slot(target, extent.item_bytes, {random_(), extent.block_items, extent.blocks});
    if (slot == nullptr) return false;
    slot->exact = true;
    add_use(*slot, stop.use, (target + 1) % ranks, below(random_, threads_));
    return true;
  }

  void run(const window& on) {
    switch (sync_) {
      case Sync::fence: run_fence(on); break;
      case Sync::pscw: run_pscw(on); break;
      case Sync::lock: run_locks(on); break;
      case Sync::lock_all: run_lock_all(on); break;
    }
    for (Operation& operation : mine_) operation.completed_locally();
  }

 private:
  /// Mostly small, or near a size at which the route or the number of records changes.
  int random_items(int item_bytes, bool only_small) {
    constexpr std::array kEdges{96,       4 << 10,  8 << 10,   12 << 10, 16 << 10,
                                32 << 10, 64 << 10, 128 << 10, 1 << 20};
    const int kind = below(random_, only_small ? 5 : 8);
    if (kind < 2) return 1;
    if (kind < 5) return 1 + below(random_, 60);
    const int edge = kEdges.at(below(random_, kEdges.size() - (item_bytes == 8 ? 0 : 1)));
    return edge / item_bytes + below(random_, 3) - 1;
  }

  /// Null if it does not fit.
  Slot* add_slot(int target, int item_bytes, Shape shape) {
    // The displacement must not be negative, even if the datatype's lower bound is positive.
    const MPI_Aint offset = used_[target] + 8 * static_cast<MPI_Aint>(std::max(0, -shape.origin));
    const MPI_Aint end = (offset + static_cast<MPI_Aint>(shape.span) * item_bytes + 7) / 8 * 8;
    if (end > std::ssize(model_[target])) return nullptr;
    used_[target] = end;
    return &slots_.emplace_back(Slot{target, offset, item_bytes, std::move(shape)});
  }

  void add_use(const Slot& slot, Use use, int origin, int thread) {
    switch (use) {
      case Use::put: return add(slot, origin, thread, Call::put, MPI_REPLACE);
      case Use::get:
        for (int all = 0; all < ranks; ++all) add(slot, all, below(random_, threads_), Call::get, MPI_NO_OP);
        return;
      case Use::contend:
        for (int all = 0; all < 2 * ranks; ++all)
          add(slot, all % ranks, below(random_, threads_), Call::accumulate, MPI_SUM);
        return;
      case Use::order:
        for (int steps = 1 + below(random_, 5); steps > 0; --steps) add_ordered(slot, origin, thread);
        return;
      case Use::fetch: return add(slot, origin, thread, Call::get_accumulate, MPI_SUM);
    }
  }

  void add_ordered(const Slot& slot, int origin, int thread) {
    const auto call = static_cast<Call>(2 + below(random_, slot.shape.places.size() == 1 ? 4 : 2));
    const std::array<MPI_Op, 6> ops{MPI_REPLACE, MPI_SUM, MPI_PROD, MPI_MAX, MPI_BXOR, MPI_NO_OP};
    MPI_Op op = ops.at(below(random_, call == Call::accumulate ? 5 : 6));
    add(slot, origin, thread, call, call == Call::compare_and_swap ? MPI_REPLACE : op);
  }

  void add(const Slot& slot, int origin, int thread, Call call, MPI_Op op) {
    const bool with_request = sync_ >= Sync::lock && below(random_, 4) == 0;
    Operation operation{slot, call, op, thread, with_request, {random_, slot}, {random_, slot}};
    operation.play(model_[slot.target]);
    if (origin == rank) mine_.emplace_back(std::move(operation)).make_buffers();
  }

  template <class Work>
  void on_each_thread(const Work& work) {
    std::vector<std::jthread> others;
    for (int thread = 1; thread < threads_; ++thread) others.emplace_back(work, thread);
    work(0);
  }

  /// To one target, or with -1 to all.
  void issue(const window& on, int thread, int target) {
    for (Operation& operation : mine_) {
      if (operation.thread == thread && (target < 0 || operation.slot.target == target)) operation.issue(on);
    }
  }

  void run_fence(const window& on) {
    MPI_Win_fence(variant_ % 2 == 0 ? 0 : MPI_MODE_NOPRECEDE, on.win);
    on_each_thread([&](int thread) { issue(on, thread, -1); });
    MPI_Win_fence(variant_ < 2 ? 0 : MPI_MODE_NOSUCCEED | MPI_MODE_NOSTORE | MPI_MODE_NOPUT, on.win);
    CHECK(place_.holds(on.base, model_[rank]));
  }

  void run_pscw(const window& on) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Win_get_group(on.win, &all);
    const int asserts = variant_ == 0 ? MPI_MODE_NOCHECK : 0;
    MPI_Win_post(all, asserts, on.win);
    if (asserts != 0) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_start(all, asserts, on.win);
    on_each_thread([&](int thread) { issue(on, thread, -1); });
    MPI_Win_complete(on.win);
    for (Operation& operation : mine_) operation.completed_locally();
    if (variant_ == 1) {
      for (int done = 0; done == 0;) MPI_Win_test(on.win, &done);
    } else {
      MPI_Win_wait(on.win);
    }
    CHECK(place_.holds(on.base, model_[rank]));
    MPI_Group_free(&all);
  }

  void run_locks(const window& on) {
    for (int step = 0; step < ranks; ++step) {
      const int target = (rank + step) % ranks;
      MPI_Win_lock(variant_ < 2 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target,
                   variant_ == 3 ? MPI_MODE_NOCHECK : 0, on.win);
      on_each_thread([&](int thread) {
        issue(on, thread, target);
        if (variant_ == 1) MPI_Win_flush(target, on.win);
      });
      MPI_Win_unlock(target, on.win);
    }
  }

  void run_lock_all(const window& on) {
    MPI_Win_lock_all(variant_ % 2 == 0 ? 0 : MPI_MODE_NOCHECK, on.win);
    on_each_thread([&](int thread) {
      issue(on, thread, -1);
      if (variant_ == 0) return;
      if (variant_ == 1) MPI_Win_flush_all(on.win);
      if (variant_ == 2) MPI_Win_flush_local_all(on.win);
      for (int target = 0; variant_ == 3 && target < ranks; ++target) MPI_Win_flush_local(target, on.win);
      for (Operation& operation : mine_) {
        if (operation.thread == thread) operation.completed_locally();
      }
    });
    MPI_Win_unlock_all(on.win);
  }

  Random& random_;
  std::vector<Memory>& model_;
  Place place_;  ///< Of this rank's part of the window.
  Sync sync_;
  int variant_;
  int threads_;
  std::vector<MPI_Aint> used_;  ///< Of each target's memory.
  std::deque<Slot> slots_;
  std::vector<Operation> mine_;
};

/// A window, and the model of each rank's part of it.
class Program {
 public:
  Program(Random& random, std::uint64_t seed, int flavor, MPI_Aint bytes)
      : random_(random), place_(seed * MOST_RANKS + rank), model_(ranks) {
    if (flavor == SHARED) place_.kind = SYSTEM;
    place_.within([&] { on_ = open_window_of_kind(flavor, bytes, place_.kind); });
    for (Memory& memory : model_) memory = noise(random, bytes);
    place_.write(on_.base, model_[rank]);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    place_.within([&] { close_window(&on_); });
  }

  /// Runs the epoch that `fill` has given its operations.
  template <class Fill>
  void run(Style style, const Fill& fill) {
    Epoch epoch(random_, model_, place_, style);
    fill(epoch);
    meet(on_.win);
    epoch.run(on_);
    meet(on_.win);
    CHECK(place_.holds(on_.base, model_[rank]));
  }

  void run_random_epochs(bool only_small) {
    for (int i = 0; i < kEpochs; ++i)
      run(random_style(random_), [&](Epoch& epoch) { epoch.add_random_slots(only_small); });
  }

 private:
  Random& random_;
  Place place_;
  window on_{};
  std::vector<Memory> model_;
};

void run_program(std::uint64_t seed, int flavor_count) {
  Random random(seed);
  Program(random, seed, below(random, flavor_count), kWindowBytes).run_random_epochs(/*only_small=*/false);
}

std::vector<Style> all_styles() {
  std::vector<Style> all;
  for (const Sync sync : {Sync::fence, Sync::pscw, Sync::lock, Sync::lock_all}) {
    for (int variant = 0; variant < kVariants; ++variant) {
      for (const int threads : {1, kThreads}) all.push_back({sync, variant, threads});
    }
  }
  return all;
}

std::vector<Stop> all_stops() {
  std::vector<Stop> all;
  for (const Extent& extent : extents_at_thresholds()) {
    for (const Use use : {Use::put, Use::get, Use::contend, Use::fetch}) {
      if (use <= Use::get || extent.accumulates) all.push_back({extent, use});
    }
  }
  return all;
}

void run_tour(Random& random, int flavor) {
  std::vector<Style> styles = all_styles();
  std::vector<Stop> stops = all_stops();
  std::shuffle(styles.begin(), styles.end(), random);
  std::shuffle(stops.begin(), stops.end(), random);
  const std::size_t share = stops.size() / styles.size() + 1;
  Program program(random, random(), flavor, kTourWindowBytes);
  for (std::size_t i = 0; i < styles.size() || !stops.empty(); ++i) {
    program.run(styles[i % styles.size()], [&](Epoch& epoch) {
      for (std::size_t n = 0; n < share && !stops.empty() && epoch.add_stop(stops.back()); ++n)
        stops.pop_back();
      epoch.add_random_slots(/*only_small=*/true);
    });
  }
  for (const int bytes : {kWindowThreshold, kWindowThreshold + 1})
    Program(random, random(), flavor, bytes).run_random_epochs(/*only_small=*/true);
}

/// Collective. Names the part of the test before it runs, so that a crash or a hang does so too.
template <class Part>
bool passes(const char* name, std::uintmax_t number, const Part& part) {
  if (rank == 0) std::fprintf(stderr, "%s %ju\n", name, number);
  part();
  int failed = 0;
  MPI_Allreduce(&failures, &failed, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (failed != 0 && rank == 0) std::printf("%s %ju failed\n", name, number);
  return failed == 0;
}

}  // namespace

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_MULTIPLE);
  const auto number = [&](int index, std::uint64_t otherwise) {
    return argc > index ? std::strtoull(argv[index], nullptr, 10) : otherwise;
  };
  const int flavor_count = flavors();
  if (argc > 1 && std::string_view(argv[1]) == "tour") {
    Random random(number(2, 1));
    for (int flavor = 0; flavor < flavor_count; ++flavor) {
      if (!passes("flavor", flavor, [&] { run_tour(random, flavor); })) break;
    }
  } else {
    for (std::uint64_t seed = number(1, 1); seed < number(1, 1) + number(2, 8); ++seed) {
      if (!passes("seed", seed, [&] { run_program(seed, flavor_count); })) break;
    }
  }
  return finish_test();
}
