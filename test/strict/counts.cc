#include "counts.h"

#include "objects.h"

namespace strict {
namespace {

std::mutex counts_mutex;
strict_counts counts;
bool awaiting = false;

}  // namespace

void count_post(Packet::Kind kind) {
  const std::lock_guard lock(counts_mutex);
  ++*std::array{&counts.sends, &counts.writes, &counts.reads, &counts.atomics}.at(
      static_cast<std::size_t>(kind));
  awaiting = true;
}

void count_arrival() {
  const std::lock_guard lock(counts_mutex);
  if (awaiting) ++counts.round_trips;
  awaiting = false;
}

void count_registration() {
  const std::lock_guard lock(counts_mutex);
  ++counts.registrations;
}

}  // namespace strict

strict_counts strict_read_counts() {
  const std::lock_guard lock(strict::counts_mutex);
  return strict::counts;
}
