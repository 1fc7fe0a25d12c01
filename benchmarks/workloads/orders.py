"""Parse, group and summarise batches of orders: many small objects, and arrays of every size."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass

import numpy as np  # type: ignore[import-not-found, unused-ignore]

BATCHES = 40
ORDERS_IN_A_BATCH = 5000


@dataclass
class Order:
    customer: str
    prices: list[float]
    note: str


def receive(source: random.Random) -> str:
    return json.dumps(
        [
            {
                "customer": f"customer-{source.randrange(500)}",
                "prices": [source.randrange(10_000) / 100 for _ in range(1 + number % 5)],
                "note": "fragile " * (number % 100),
            }
            for number in range(ORDERS_IN_A_BATCH)
        ]
    )


def summarise(orders: list[Order]) -> float:
    spent: dict[str, list[float]] = defaultdict(list)
    for order in orders:
        spent[order.customer].extend(order.prices)
    profiles = np.array([np.bincount(np.array(prices).astype(int), minlength=100) for prices in spent.values()])
    centred = profiles - profiles.mean(axis=0)
    nearest = [np.sort(np.abs(centred - profile).sum(axis=1))[1] for profile in centred[:100]]
    return float(np.mean(nearest))


def main() -> None:
    source = random.Random(0)
    distances = [summarise([Order(**fields) for fields in json.loads(receive(source))]) for _ in range(BATCHES)]
    print(f"mean distance to the most similar customer: {sum(distances) / BATCHES:.3f}")


if __name__ == "__main__":
    main()
