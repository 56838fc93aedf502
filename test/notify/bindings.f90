! 2 ranks. Each call of the module transom_notify.
program bindings
  use mpi_f08
  use transom_notify
  implicit none
  integer, asynchronous :: memory(4), sent(2), got(2), one
  integer :: rank, other, count, ierror, class
  integer(MPI_ADDRESS_KIND) :: limit
  integer(MPI_ADDRESS_KIND), parameter :: at = 0
  integer(MPI_COUNT_KIND) :: value
  logical :: found
  type(MPI_Datatype) :: absolute
  type(MPI_Win) :: win
  type(MPI_Request) :: request

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  memory = 0
  sent = [1, 2]
  one = 1
  call MPI_Win_create(memory, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
  call MPI_Win_get_attr(win, MPIX_WIN_NOTIFICATION_NUM_UB, limit, found)
  if (.not. found .or. limit /= 2**20) error stop 'attribute'
  call MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2)
  call MPIX_Win_get_num_notify(win, other, count)
  if (count /= 2) error stop 'count'

  call MPI_Win_lock_all(0, win)
  call MPIX_Put_notify(sent, 2, MPI_INTEGER, other, at, 2, MPI_INTEGER, 1, win)
  call MPI_Get_address(one, limit)
  call MPI_Type_create_hindexed(1, [1], [limit], MPI_INTEGER, absolute)
  call MPI_Type_commit(absolute)
  call MPIX_Rput_notify(MPI_BOTTOM, 1, absolute, other, at + 2, 1, MPI_INTEGER, 1, win, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Win_flush(other, win)
  call MPIX_Accumulate_notify(sent, 2, MPI_INTEGER, other, at, 2, MPI_INTEGER, MPI_SUM, 1, win)
  call MPIX_Raccumulate_notify(sent, 2, MPI_INTEGER, other, at, 2, MPI_INTEGER, MPI_SUM, 1, win, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPIX_Get_accumulate_notify(sent, 2, MPI_INTEGER, got, 2, MPI_INTEGER, other, at, 2, MPI_INTEGER, MPI_SUM, 1, win)
  call MPI_Win_flush(other, win)
  if (any(got /= [3, 6])) error stop 'get_accumulate'
  call MPIX_Rget_accumulate_notify(sent, 2, MPI_INTEGER, got, 2, MPI_INTEGER, other, at, 2, MPI_INTEGER, MPI_NO_OP, 1, &
    win, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  if (any(got /= [4, 8])) error stop 'rget_accumulate'
  call MPIX_Get_notify(got, 1, MPI_INTEGER, other, at + 2, 1, MPI_INTEGER, 1, win)
  call MPIX_Rget_notify(got(2), 1, MPI_INTEGER, other, at, 1, MPI_INTEGER, 1, win, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Win_flush(other, win)
  if (any(got /= [1, 4])) error stop 'get'

  call MPIX_Win_notify_threshold(win, 1, 8_MPI_COUNT_KIND, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPIX_Win_reset_notify_value(win, 1, value)
  if (value /= 8 .or. any(memory /= [4, 8, 1, 0])) error stop 'target'
  call MPIX_Win_get_notify_value(win, 1, value)
  if (value /= 0) error stop 'reset'

  call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
  call MPIX_Put_notify(one, 1, MPI_INTEGER, other, at, 1, MPI_INTEGER, 2, win, ierror)
  call MPI_Error_class(ierror, class)
  if (class /= MPIX_ERR_RMA_NOTIFICATION()) error stop 'index'
  call MPIX_Put_notify(memory(1:4:2), 2, MPI_INTEGER, other, at, 2, MPI_INTEGER, 0, win, ierror)
  call MPI_Error_class(ierror, class)
  if (class /= MPI_ERR_BUFFER) error stop 'gaps'
  call MPI_Win_unlock_all(win)
  call MPI_Win_free(win)
  call MPI_Type_free(absolute)
  if (rank == 0) print '(a)', 'ok'
  call MPI_Finalize()
end program
