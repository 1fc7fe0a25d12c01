# A convergence check compares the last two fields, but its closure keeps them all.
# needs: gpu cupy
# expect: growth|leak space=device bytes>=1000MiB site=A mentions=earlier_fields
import cupy


def convergence_check(tolerance):
    earlier_fields = []

    def converged(field):
        earlier_fields.append(field.copy())  # site A
        return len(earlier_fields) > 1 and float(abs(field - earlier_fields[-2]).max()) < tolerance

    return converged


def relax(field, converged, limit):
    for sweep in range(limit):
        field[1:-1, 1:-1] = (field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]) / 4
        if converged(field):
            return sweep
    return limit


plate = cupy.zeros((1024, 1024))
plate[0] = 100
print(relax(plate, convergence_check(1e-6), 150), "sweeps")
