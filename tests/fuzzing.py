"""Seeded damage to valid input."""

import random


def mutations(seeds, pieces, count):
    """Each is one of `seeds`, cut, or with stretches dropped, doubled or replaced by `pieces`."""
    rng = random.Random(0)
    for _ in range(count):
        data = rng.choice(seeds)
        for _ in range(rng.choice([1, 1, 2, 4])):
            start = rng.randrange(len(data) + 1)
            stop = start + rng.choice([0, 0, 1, 1, 3, 20, 200])
            middles = [b"", data[start:stop] * 2, rng.randbytes(1), *rng.choices(pieces, k=5)]
            data = data[:start] + rng.choice(middles) + data[stop:]
        yield data
