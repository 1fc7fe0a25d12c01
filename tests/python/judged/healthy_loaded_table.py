# A service loads a table of small objects once, and then answers queries from it.
import random
import time
from dataclasses import dataclass


@dataclass
class Product:
    name: str
    price: float
    tags: list


class Catalogue:
    def __init__(self, size):
        self.products = {}
        for number in range(size):
            self.products[f"sku-{number}"] = Product(f"product {number}", random.uniform(1, 100), [number % 50])

    def quote(self, codes):
        return sum(self.products[code].price for code in codes)


random.seed(0)
catalogue = Catalogue(300_000)
revenue = 0.0
for _ in range(200):
    basket = [f"sku-{random.randrange(300_000)}" for _ in range(500)]
    revenue += catalogue.quote(basket)
    time.sleep(0.004)
print(f"revenue {revenue:.2f}")
