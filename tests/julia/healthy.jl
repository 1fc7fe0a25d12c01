# Much garbage from several threads, and code that is compiled meanwhile.
function relax(n)
    field = rand(n, n)
    for _ in 1:150
        field = (field .+ circshift(field, 1)) ./ 2
    end
    size(field, 1)
end

println(sum(fetch.([Threads.@spawn relax(n) for n in 400:100:700])))
# With much that is live, the collector seldom runs.
const table = ones(UInt8, 450 << 20)
for _ in 1:300
    sum(rand(40_000))
    sleep(0.004)
end
println(length(Dict(string(k) => Ref(k) for k in 1:200_000)))
