#include "stand_ins.h"

int MPI_Send(const void* buffer) { return *static_cast<const volatile int*>(buffer); }
