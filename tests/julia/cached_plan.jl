# On the test driver, with a stand-in for CUDA.jl: a plan waits in a cache, and the next does not fit.
include(ARGS[1])

CUDA.start()
CUDA.finalize_plan(CUDA.plan(36000))  # first
CUDA.plan(36001)  # second
