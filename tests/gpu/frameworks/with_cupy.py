import cupy

matrix = cupy.eye(1000) + cupy.random.rand(1000, 1000) / 10_000
print(cupy.fft.fft2(matrix).shape, round(float((matrix @ cupy.linalg.inv(matrix)).sum())))
