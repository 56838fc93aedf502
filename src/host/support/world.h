// MPI_COMM_WORLD: whether there is one, and the end of all its ranks.
#pragma once

namespace transom::host {

/// True between MPI_Init and MPI_Finalize. A program that uses sessions may have no such time.
bool has_world() noexcept;

/// Ends all ranks, after an error that has been logged. MPI_Abort may run the program's exit handlers.
[[noreturn]] void end_job(int code) noexcept;

}  // namespace transom::host
