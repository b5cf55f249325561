"""What the platform asks about: the nine categories of the URP paper's field study."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Topic:
    name: str
    questions: tuple[str, str]
    """Two wordings, each ending where the place follows."""
    pay: float
    labels: tuple[str, ...] = ()
    """Empty for a topic that asks for a number."""
    typical: float = 0.0
    spread: float = 0.0
    """Of the true numbers. With `relative`, this and `noise` are on the log scale."""
    noise: float = 0.0
    relative: bool = False


TOPICS = (
    Topic(
        "traffic",
        ("How is traffic at", "Report congestion near"),
        pay=0.3,
        labels=("free", "slow", "heavy", "jam"),
    ),
    Topic(
        "noise",
        ("Measure the noise at", "How loud is it near"),
        pay=0.4,
        typical=62,
        spread=11,
        noise=2.5,
    ),
    Topic(
        "weather",
        ("Describe the sky over", "What is the weather at"),
        pay=0.15,
        labels=("sun", "cloud", "rain", "fog", "snow"),
    ),
    Topic(
        "price",
        ("Price a basket near", "What does lunch cost at"),
        pay=0.8,
        typical=14,
        spread=0.9,
        noise=0.07,
        relative=True,
    ),
    Topic(
        "accident",
        ("Is there an accident at", "Any crash near"),
        pay=0.6,
        labels=("no", "yes"),
    ),
    Topic(
        "temperature",
        ("Read the temperature at", "How warm is it near"),
        pay=0.25,
        typical=19,
        spread=6,
        noise=0.9,
    ),
    Topic(
        "human_flow",
        ("How crowded is", "Rate the footfall at"),
        pay=0.3,
        labels=("quiet", "busy", "packed"),
    ),
    Topic(
        "air_pollution",
        ("Rate the air at", "How hazy is it near"),
        pay=0.45,
        labels=("good", "fair", "poor", "bad"),
    ),
    Topic(
        "question",
        ("Is the kiosk open at", "Does the lift work at"),
        pay=0.2,
        labels=("yes", "no"),
    ),
)

_NAMES = ("Mill", "Park", "King", "Elm", "Dock", "Hill", "Oak", "Abbey")
_WAYS = ("Road", "Square", "Bridge", "Market", "Lane")
PLACES = tuple(f"{name} {way}" for name in _NAMES for way in _WAYS)
