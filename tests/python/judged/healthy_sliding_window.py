# A moving average over a window of arrays, which fills to 100 MiB and then stays there.
# needs: numpy
import time
from collections import deque

import numpy as np


class MovingAverage:
    def __init__(self, length):
        self.window = deque(maxlen=length)
        self.total = 0.0

    def add(self, samples):
        if len(self.window) == self.window.maxlen:
            self.total = self.total - self.window[0]
        self.window.append(samples)
        self.total = self.total + samples
        return self.total / len(self.window)


source = np.random.default_rng(0)
average = MovingAverage(100)
for _ in range(300):
    smooth = average.add(source.random(1 << 17))
    time.sleep(0.006)
print("spread", smooth.std())
