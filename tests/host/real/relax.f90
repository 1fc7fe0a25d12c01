! relax pointer|allocatable|logged: each step smooths a field in a work array that it never deallocates.
! With `logged` that array is allocatable, and the module keeps a series that is computed every 100 steps.
module solver
  implicit none
  integer, parameter :: cells = 2048, steps = 4000
  type snapshot
    real(8), allocatable :: values(:)
  end type
  type(snapshot) :: history(steps / 100)
contains
  subroutine smooth(field, work)
    real(8), intent(inout) :: field(cells)
    real(8), intent(out) :: work(cells)
    work = (cshift(field, -1) + cshift(field, 1)) / 2
    field = (field + work) / 2
  end subroutine

  subroutine step_with_pointer(field)
    real(8), intent(inout) :: field(cells)
    real(8), pointer :: work(:)
    allocate(work(cells)) ! work
    call smooth(field, work)
  end subroutine

  subroutine step_with_allocatable(field)
    real(8), intent(inout) :: field(cells)
    real(8), allocatable :: work(:)
    allocate(work(cells))
    call smooth(field, work)
  end subroutine

  subroutine log_series(start, slot)
    real(8), intent(in) :: start
    integer, intent(in) :: slot
    real(8) :: value
    integer :: i, j
    allocate(history(slot)%values(32768)) ! entry
    value = start
    do i = 1, size(history(slot)%values)
      do j = 1, 64
        value = sqrt(value + 3)
      end do
      history(slot)%values(i) = value
    end do
  end subroutine
end module

program relax
  use solver
  implicit none
  character(16) :: way
  real(8) :: field(cells)
  integer :: step
  call get_command_argument(1, way)
  field = 0
  field(1) = 1
  do step = 1, steps
    if (way == "pointer") then
      call step_with_pointer(field)
    else
      call step_with_allocatable(field)
    end if
    if (way == "logged" .and. mod(step, 100) == 0) call log_series(field(1), step / 100)
  end do
  print "(f8.6)", field(1)
end program
