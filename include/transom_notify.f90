! Notified RMA for mpi_f08; transom_notify.h describes the calls. A compiled module suits only one compiler and one
! MPI, so compile this file with the program, and link with `pkg-config --libs transom`. Buffers must be contiguous.
module transom_notify
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  private

  integer, parameter, public :: MPIX_WIN_NOTIFICATION_NUM_SB = int(z'7f747201')
  integer, parameter, public :: MPIX_WIN_NOTIFICATION_NUM_UB = int(z'7f747202')
  integer, parameter, public :: MPIX_WIN_NOTIFICATION_VALUE_UB = int(z'7f747203')

  public :: MPIX_ERR_RMA_NOTIFICATION, MPIX_Win_set_num_notify, MPIX_Win_get_num_notify
  public :: MPIX_Win_get_notify_value, MPIX_Win_reset_notify_value, MPIX_Win_notify_threshold
  public :: MPIX_Put_notify, MPIX_Get_notify, MPIX_Accumulate_notify, MPIX_Get_accumulate_notify
  public :: MPIX_Rput_notify, MPIX_Rget_notify, MPIX_Raccumulate_notify, MPIX_Rget_accumulate_notify

  ! As in the library's transom_fortran_call.
  enum, bind(c)
    enumerator :: PUT, GET, ACCUMULATE, GET_ACCUMULATE, SET_NUM, GET_NUM, GET_VALUE, RESET_VALUE, THRESHOLD_REQUEST
  end enum

  type, bind(c) :: c_buffer
    type(c_ptr) :: address = c_null_ptr
    integer(c_int) :: count = 0, datatype = 0
  end type
  type(c_buffer), parameter :: no_buffer = c_buffer()

  type, bind(c) :: c_call
    type(c_buffer) :: origin = no_buffer, result = no_buffer
    integer(c_int64_t) :: disp = 0, value = 0
    integer(c_int) :: kind, win, index = 0, rank = 0, count = 0, datatype = 0, op = 0, info = 0, has_request = 0, request = 0
  end type

  interface
    integer(c_int) function MPIX_ERR_RMA_NOTIFICATION() bind(c, name='MPIX_Transom_notification_class')
      import
    end function
    integer(c_int) function c_make(made) bind(c, name='MPIX_Transom_fortran_call')
      import
      type(c_call) :: made
    end function
  end interface

contains

  subroutine make(made, ierror)
    type(c_call), intent(inout) :: made
    integer, optional, intent(out) :: ierror
    integer :: code
    code = c_make(made)
    if (present(ierror)) ierror = code
  end subroutine

  type(c_ptr) function address_of(data)
    type(*), dimension(..), asynchronous, target :: data
    address_of = c_loc(data)
  end function

  ! MPI_BOTTOM is null in C. An array with gaps gets that address too, and so MPI_ERR_BUFFER.
  type(c_buffer) function buffer(data, count, datatype)
    type(*), dimension(..), asynchronous, target :: data
    integer, intent(in) :: count
    type(MPI_Datatype), intent(in) :: datatype
    buffer = c_buffer(c_null_ptr, count, datatype%MPI_VAL)
    if (.not. is_contiguous(data)) return
    if (.not. c_associated(address_of(data), address_of(MPI_BOTTOM))) buffer%address = address_of(data)
  end function

  subroutine issue(kind, origin, result, rank, disp, count, datatype, op, index, win, ierror, request)
    integer(c_int), intent(in) :: kind
    type(c_buffer), intent(in) :: origin, result
    integer, intent(in) :: rank, count, index
    integer(MPI_ADDRESS_KIND), intent(in) :: disp
    type(MPI_Datatype), intent(in) :: datatype
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(MPI_Request), optional, intent(out) :: request
    type(c_call) :: made
    made = c_call(origin=origin, result=result, disp=disp, kind=kind, win=win%MPI_VAL, index=index, rank=rank, &
      count=count, datatype=datatype%MPI_VAL, op=op%MPI_VAL, has_request=merge(1, 0, present(request)))
    call make(made, ierror)
    if (present(request)) request%MPI_VAL = made%request
  end subroutine

  subroutine MPIX_Put_notify(origin_addr, origin_count, origin_datatype, &
      target_rank, target_disp, target_count, target_datatype, notification_idx, win, ierror)
    type(*), dimension(..), asynchronous, target :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    call issue(PUT, buffer(origin_addr, origin_count, origin_datatype), &
      no_buffer, target_rank, target_disp, target_count, target_datatype, &
      MPI_OP_NULL, notification_idx, win, ierror)
  end subroutine

  subroutine MPIX_Get_notify(origin_addr, origin_count, origin_datatype, &
      target_rank, target_disp, target_count, target_datatype, notification_idx, win, ierror)
    type(*), dimension(..), asynchronous, target :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    call issue(GET, buffer(origin_addr, origin_count, origin_datatype), &
      no_buffer, target_rank, target_disp, target_count, target_datatype, &
      MPI_OP_NULL, notification_idx, win, ierror)
  end subroutine

  subroutine MPIX_Accumulate_notify(origin_addr, origin_count, origin_datatype, &
      target_rank, target_disp, target_count, target_datatype, op, notification_idx, win, ierror)
    type(*), dimension(..), asynchronous, target :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    call issue(ACCUMULATE, buffer(origin_addr, origin_count, origin_datatype), &
      no_buffer, target_rank, target_disp, target_count, target_datatype, &
      op, notification_idx, win, ierror)
  end subroutine

  subroutine MPIX_Get_accumulate_notify(origin_addr, origin_count, origin_datatype, &
      result_addr, result_count, result_datatype, &
      target_rank, target_disp, target_count, target_datatype, op, notification_idx, win, ierror)
    type(*), dimension(..), asynchronous, target :: origin_addr, result_addr
    integer, intent(in) :: origin_count, result_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, result_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    call issue(GET_ACCUMULATE, buffer(origin_addr, origin_count, origin_datatype), &
      buffer(result_addr, result_count, result_datatype), target_rank, target_disp, target_count, target_datatype, &
      op, notification_idx, win, ierror)
  end subroutine

  subroutine MPIX_Rput_notify(origin_addr, origin_count, origin_datatype, &
      target_rank, target_disp, target_count, target_datatype, notification_idx, win, request, ierror)
    type(*), dimension(..), asynchronous, target :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    call issue(PUT, buffer(origin_addr, origin_count, origin_datatype), &
      no_buffer, target_rank, target_disp, target_count, target_datatype, &
      MPI_OP_NULL, notification_idx, win, ierror, request)
  end subroutine

  subroutine MPIX_Rget_notify(origin_addr, origin_count, origin_datatype, &
      target_rank, target_disp, target_count, target_datatype, notification_idx, win, request, ierror)
    type(*), dimension(..), asynchronous, target :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    call issue(GET, buffer(origin_addr, origin_count, origin_datatype), &
      no_buffer, target_rank, target_disp, target_count, target_datatype, &
      MPI_OP_NULL, notification_idx, win, ierror, request)
  end subroutine

  subroutine MPIX_Raccumulate_notify(origin_addr, origin_count, origin_datatype, &
      target_rank, target_disp, target_count, target_datatype, op, notification_idx, win, request, ierror)
    type(*), dimension(..), asynchronous, target :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    call issue(ACCUMULATE, buffer(origin_addr, origin_count, origin_datatype), &
      no_buffer, target_rank, target_disp, target_count, target_datatype, &
      op, notification_idx, win, ierror, request)
  end subroutine

  subroutine MPIX_Rget_accumulate_notify(origin_addr, origin_count, origin_datatype, &
      result_addr, result_count, result_datatype, &
      target_rank, target_disp, target_count, target_datatype, op, notification_idx, win, request, ierror)
    type(*), dimension(..), asynchronous, target :: origin_addr, result_addr
    integer, intent(in) :: origin_count, result_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, result_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    call issue(GET_ACCUMULATE, buffer(origin_addr, origin_count, origin_datatype), &
      buffer(result_addr, result_count, result_datatype), target_rank, target_disp, target_count, target_datatype, &
      op, notification_idx, win, ierror, request)
  end subroutine

  subroutine MPIX_Win_set_num_notify(win, info, num_notifications, ierror)
    type(MPI_Win), intent(in) :: win
    type(MPI_Info), intent(in) :: info
    integer, intent(in) :: num_notifications
    integer, optional, intent(out) :: ierror
    type(c_call) :: made
    made = c_call(kind=SET_NUM, win=win%MPI_VAL, info=info%MPI_VAL, count=num_notifications)
    call make(made, ierror)
  end subroutine

  subroutine MPIX_Win_get_num_notify(win, target_rank, num_notifications, ierror)
    type(MPI_Win), intent(in) :: win
    integer, intent(in) :: target_rank
    integer, intent(out) :: num_notifications
    integer, optional, intent(out) :: ierror
    type(c_call) :: made
    made = c_call(kind=GET_NUM, win=win%MPI_VAL, rank=target_rank)
    call make(made, ierror)
    num_notifications = made%count
  end subroutine

  subroutine MPIX_Win_get_notify_value(win, notification_idx, value, ierror)
    type(MPI_Win), intent(in) :: win
    integer, intent(in) :: notification_idx
    integer(MPI_COUNT_KIND), intent(out) :: value
    integer, optional, intent(out) :: ierror
    type(c_call) :: made
    made = c_call(kind=GET_VALUE, win=win%MPI_VAL, index=notification_idx)
    call make(made, ierror)
    value = made%value
  end subroutine

  subroutine MPIX_Win_reset_notify_value(win, notification_idx, value, ierror)
    type(MPI_Win), intent(in) :: win
    integer, intent(in) :: notification_idx
    integer(MPI_COUNT_KIND), intent(out) :: value
    integer, optional, intent(out) :: ierror
    type(c_call) :: made
    made = c_call(kind=RESET_VALUE, win=win%MPI_VAL, index=notification_idx)
    call make(made, ierror)
    value = made%value
  end subroutine

  subroutine MPIX_Win_notify_threshold(win, notification_idx, threshold, request, ierror)
    type(MPI_Win), intent(in) :: win
    integer, intent(in) :: notification_idx
    integer(MPI_COUNT_KIND), intent(in) :: threshold
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    type(c_call) :: made
    made = c_call(kind=THRESHOLD_REQUEST, win=win%MPI_VAL, index=notification_idx, value=threshold, has_request=1)
    call make(made, ierror)
    request%MPI_VAL = made%request
  end subroutine
end module
