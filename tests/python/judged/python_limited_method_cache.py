# lru_cache on a property keeps the last 128 instances, and the run ends before there are so many.
# expect: rising space=host bytes>=180MiB site=A mentions=`Exposure.pixels`.*cached_property
import functools
import hashlib


class Exposure:
    def __init__(self, night):
        self.night = night

    @property
    @functools.lru_cache  # noqa: B019
    def pixels(self):
        return bytes([self.night]) * (2 << 20)  # site A


def main():
    for night in range(110):
        hashlib.sha256(Exposure(night).pixels)


main()
