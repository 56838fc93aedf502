#include "host/list_runs.h"

#include "datatype/cursor.h"
#include "datatype/kernels.h"
#include "datatype/run_list.h"
#include "host/process.h"

namespace transom::host {

int list_runs(MPI_Datatype type, MPI_Count count, void* list) noexcept try {
  Process* process = Process::current();
  if (process == nullptr || count <= 0) return 0;
  const Buffer buffer{0, static_cast<std::uint64_t>(count), &process->datatypes.layout(type)};
  std::uint64_t left = buffer.bytes();
  if (left == 0 || !buffer.bounds()) return 0;
  RunList& runs = *static_cast<RunList*>(list);
  const auto [element, family] = buffer.layout->basic;
  runs.element = element;
  runs.element_bytes =
      element == Element::mixed || family == Family::pair ? 1 : kernels_for(element).element_bytes;
  runs.count = 0;
  for (Cursor cursor(buffer); left != 0 && runs.count < RunList::kMaxRuns;)
    left -= (runs.runs[runs.count++] = cursor.take(left)).bytes();
  runs.truncated = left != 0;
  return 1;
} catch (const std::exception&) {
  return 0;  // The program's own call reports it.
}

}  // namespace transom::host
