# Stands in for CUDA.jl, in that it reaches the driver and cuFFT by ccall and keeps finalized plans.
module CUDA

const idle_handles = Cint[]

function start()
    @ccall "libcuda.so.1".cuInit(0::Cuint)::Cint
    @ccall "libcuda.so.1".cuCtxCreate_v2(Ref{Ptr{Cvoid}}()::Ref{Ptr{Cvoid}}, 0::Cuint, 0::Cint)::Cint
end

function plan(side)
    handle = Ref{Cint}()
    status = @ccall "libcufft.so.12".cufftPlan2d(handle::Ref{Cint}, side::Cint, side::Cint, 0x29::Cint)::Cint
    status == 0 || error("CUFFTError: ", status)
    handle[]
end

finalize_plan(handle) = push!(idle_handles, handle)

end
