! The same calls through mpif.h, the mpi module or the mpi_f08 module, as a macro chooses.
program bindings
#if defined(USE_F08)
  use mpi_f08
#elif defined(USE_MODULE)
  use mpi
#endif
  implicit none
#if defined(USE_F08)
  type(MPI_Win) :: win
  type(MPI_Info) :: info
  type(MPI_Request) :: request
#else
#if !defined(USE_MODULE)
  include 'mpif.h'
#endif
  integer :: win, info, request
#endif
  integer, volatile :: cells(4), got(1), old(1)
  integer :: rank, ranks, next, error, one(1)
  integer(MPI_ADDRESS_KIND) :: bytes, at, value, base
  character(64) :: provider
  logical :: found

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  next = modulo(rank + 1, ranks)
  cells = [0, 10, 20 + rank, 0]
  one = 1
  bytes = 16
  call MPI_Win_create(cells, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, error)

  call MPI_Win_get_info(win, info, error)
  call MPI_Info_get(info, 'transom_provider', 64, provider, found, error)
  if (.not. found) error stop 'Transom does not serve the window'
  call MPI_Info_free(info, error)
  call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, error)
  if (.not. found .or. value /= 16) error stop 'wrong size'
  call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, found, error)
  if (value /= 4) error stop 'wrong unit'
  call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, value, found, error)
  if (value /= MPI_WIN_FLAVOR_CREATE) error stop 'wrong flavor'
  call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, error)
  base = loc(cells)
  if (value /= base) error stop 'wrong base'

  at = 0
  call MPI_Win_fence(0, win, error)
  call MPI_Put(one, 1, MPI_INTEGER, next, at, 1, MPI_INTEGER, win, error)
  call MPI_Fetch_and_op(one, old, MPI_INTEGER, next, at + 1, MPI_SUM, win, error)
  call MPI_Win_fence(MPI_MODE_NOSUCCEED, win, error)
  if (cells(1) /= 1 .or. cells(2) /= 11 .or. old(1) /= 10) error stop 'wrong data after the fence'

  call MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win, error)
  call MPI_Rget(got, 1, MPI_INTEGER, next, at + 2, 1, MPI_INTEGER, win, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  if (got(1) /= 20 + next) error stop 'wrong data after the wait'
  call MPI_Win_unlock(next, win, error)

  call MPI_Win_free(win, error)

  call MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, win, error)
  call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN, error)
  call MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win, error)
  call MPI_Rget(got, 1, MPI_INTEGER, next, at + 64, 1, MPI_INTEGER, win, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  if (error == MPI_SUCCESS) error stop 'a failed request has no error'
  call MPI_Win_unlock(next, win, error)
  call MPI_Win_free(win, error)

  if (rank == 0) print '(a)', 'ok'
  call MPI_Finalize(error)
end program
