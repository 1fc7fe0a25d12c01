#pragma once

#include "record/scan/verdicts.h"

namespace tallymem::record::scan {

/// Sorts all that is still pending into structures, each behind one block that nothing points to or behind one cycle.
void judge_losses(Graph& graph, Verdicts& verdicts);

}  // namespace tallymem::record::scan
