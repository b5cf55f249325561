"""Places as points in space, in km, so that a distance needs no trigonometry.

An array of places has x, y and z along its first axis. An unknown place is NaN.
"""

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.preference.dataset import Singles

EARTH_RADIUS_KM = 6371.0088


def to_places(lat: Floats, lon: Floats) -> Singles:
    lat, lon = np.radians(lat), np.radians(lon)
    unit = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat) + 0 * lon]
    return np.asarray(EARTH_RADIUS_KM * np.stack(unit), np.float32)


def chord_km(here: Singles, there: Singles) -> Singles:
    """In a straight line, which is within 0.1% of the way over the ground up to 1,000 km."""
    squares: Singles = np.square(here[0] - there[0])
    for axis in (1, 2):
        squares += np.square(here[axis] - there[axis])
    return np.sqrt(squares)


def ground_km(here: Singles, there: Singles) -> Singles:
    diameter = 2 * EARTH_RADIUS_KM
    km: Singles = diameter * np.arcsin(np.minimum(chord_km(here, there) / diameter, 1))
    return km
