# A script builds one big list in a tight loop, prints a summary and ends. The list is its work.
import math
import random
import statistics

random.seed(0)
walk = []
x = y = 0.0
for step in range(1_000_000):
    x += random.uniform(-1, 1)
    y += random.uniform(-1, 1)
    walk.append((step, x, y))

farthest = max(walk, key=lambda point: math.hypot(point[1], point[2]))
print(f"{len(walk)} steps, farthest at step {farthest[0]}")
print(f"mean position {statistics.fmean(p[1] for p in walk):.1f}, {statistics.fmean(p[2] for p in walk):.1f}")
