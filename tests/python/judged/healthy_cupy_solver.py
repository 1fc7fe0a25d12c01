# Conjugate gradients on a grid. Every iteration makes new temporaries, and the pool reuses them.
# needs: gpu cupy
import cupy


def laplacian(field):
    result = 4 * field
    result[1:] -= field[:-1]
    result[:-1] -= field[1:]
    result[:, 1:] -= field[:, :-1]
    result[:, :-1] -= field[:, 1:]
    return result


def solve(source, iterations):
    solution = cupy.zeros_like(source)
    residual = direction = source
    norms = [float((residual * residual).sum())]
    for _ in range(iterations):
        applied = laplacian(direction)
        length = norms[-1] / float((direction * applied).sum())
        solution = solution + length * direction
        residual = residual - length * applied
        norms.append(float((residual * residual).sum()))
        direction = residual + norms[-1] / norms[-2] * direction
    return solution, norms


potential, norms = solve(cupy.ones((2048, 2048)), 400)
print("centre", float(potential[1024, 1024]), "residual", norms[-1] ** 0.5)
