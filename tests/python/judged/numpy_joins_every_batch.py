# Each batch is joined to all before it, so the table and its index are made anew in every step.
# needs: numpy
# expect: rising space=host bytes>=60MiB site=A mentions=table
import numpy as np


def join(table, rows):
    return np.concatenate([table[0], rows]), np.append(table[1], np.arange(len(rows)))  # site A


def main():
    table = np.ones((1, 8)), np.arange(1)
    for _ in range(130):
        table = join(table, np.ones((8192, 8)))


main()
