# A pool of processes maps over arrays, and returns one number for each.
# needs: numpy
import multiprocessing

import numpy as np


def strongest_frequency(signal):
    return int(np.abs(np.fft.rfft(signal * np.hanning(len(signal)))).argmax())


def recordings(count):
    noise = np.random.default_rng(0)
    instants = np.linspace(0, 2 * np.pi, 1 << 17, endpoint=False)
    for pitch in range(100, 100 + count):
        yield np.sin(pitch * instants) + noise.normal(size=instants.size)


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        pitches = list(pool.imap(strongest_frequency, recordings(150)))
    print(len(pitches), "pitches, from", min(pitches), "to", max(pitches))
