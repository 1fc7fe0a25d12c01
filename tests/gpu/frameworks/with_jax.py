import jax
import jax.numpy as jnp

loss = jax.jit(lambda matrix: jnp.tanh(matrix @ matrix).sum())
matrix = jnp.ones((1024, 1024))
for _ in range(5):
    matrix -= jax.grad(loss)(matrix)
print(jax.default_backend(), float(jnp.fft.fft2(matrix)[0, 0].real))
