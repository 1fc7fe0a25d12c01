// A plug-in that allocates and never frees.
#include <stdlib.h>

static void* volatile kept;

void keep(void) { kept = malloc(3 << 20); }
