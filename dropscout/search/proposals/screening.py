"""With many sites, exploration starts by screening them all at once."""

import math

import numpy as np
from scipy import linalg

from dropscout.spaces.configuration import Placement
from dropscout.spaces.dimensions import Range
from dropscout.spaces.placements import DropoutSpace

MANY_SITES = 9


def screening_design(space: DropoutSpace, seed: int) -> list[Placement]:
    """Rows of a Hadamard matrix: each site is on in half, and independently of every other.

    Every training thus tells about every site. There are none unless all subsets of many sites
    are searched.
    """
    sites, rates = space.sites, space.rates
    if space.placements is not None or len(sites) < MANY_SITES:
        return []
    rng = np.random.default_rng(seed)
    size = 2 ** math.ceil(math.log2(len(sites) + 1))
    # Random signs keep the design orthogonal, and avoid its row with every site on.
    columns = 1 + rng.permutation(size - 1)[: len(sites)]
    signs = linalg.hadamard(size)[rng.permutation(size)][:, columns] * rng.choice(
        [-1, 1], len(sites)
    )
    # A low rate, since half of all sites are on together.
    rate = (2 * rates.low + rates.high) / 3 if isinstance(rates, Range) else rates[len(rates) // 3]
    kinds = {site: space.kinds[site][0] for site in sites}
    dropouts = (
        {
            site: float(f"{rate:.3g}" if isinstance(rates, Range) else rate)
            for site, on in zip(sites, row > 0, strict=True)
            if on
        }
        for row in signs
    )
    return [
        placement
        for dropout in dropouts
        if dropout and (placement := Placement(dropout, kinds)) in space
    ]
