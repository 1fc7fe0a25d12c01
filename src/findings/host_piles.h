#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// The findings for the stacks of a line that has lost its blocks, with its pace if it is still doing so. That counts
/// the bytes that other lines lose `along` with them.
std::vector<Finding> describe_host_loss(std::span<const LeftOver> stacks, Bytes along, const Subject& subject);

/// Whether the process was killed for the memory that its job used.
bool was_killed_for_memory(const Subject& subject);

bool was_still_rising(const LeftOver& left, const Subject& subject);

/// A sentence on why what a stack left on the host is not called a leak.
std::string describe_remainder(const LeftOver& left, const Subject& subject);

}  // namespace tallymem::findings
