// The ways to look at a job.
#pragma once

#include <ostream>

#include "tools/report/summary.h"

namespace transom::tools {

/// advice.cc: sentences.
std::vector<std::string> advice_on(const Job& job, const Summary& summary);

// keys.cc

Table list_keys(const Job& job);
/// A table for each key that has had this value. Throws if none has.
std::vector<Table> follow_key(const Job& job, std::uint64_t value);

/// timeline.cc: the JSON of Chrome's trace events, which Perfetto opens.
void write_timeline(std::ostream& out, const Job& job);

/// page.cc: HTML that needs no script and no other file.
void write_page(std::ostream& out, const Job& job, const Summary& summary);

}  // namespace transom::tools
