// Names the path to an object, step by step, in the dictionary.
#pragma once

#include "record/python/graph.h"

namespace tallymem::record::python {

/// `Out`, `_`, `_12` and their kin.
bool is_history(std::string_view variable);

/// Whether a few steps lead from the object back to itself.
bool is_on_cycle(Object* object);

trace::KeeperId keeper_of(Graph& graph, std::uint32_t node, bool is_interactive);

void forget_parent_keepers();

}  // namespace tallymem::record::python
