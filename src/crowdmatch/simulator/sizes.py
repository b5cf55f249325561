"""How much to simulate."""

from dataclasses import dataclass
from datetime import date, timedelta

from crowdmatch.errors import InputError

_POSITIVE = (
    "users",
    "tasks",
    "days",
    "categories",
    "answers_per_task",
    "passes_per_answer",
    "pace",
)


@dataclass(frozen=True)
class Size:
    users: int
    tasks: int
    days: int
    categories: int = 9
    answers_per_task: int = 5
    """What a task asks for, on average. Unpopular ones close with fewer."""
    passes_per_answer: float = 2.0
    """Roughly how many tasks a browsing user passes over for each one taken."""
    pace: float = 0.8
    """Roughly how many times over a day of browsing could fill an ordinary task."""
    gold_share: float = 0.1
    review_share: float = 0.02
    first_day: date = date(2026, 6, 1)

    def __post_init__(self) -> None:
        for name in _POSITIVE:
            if not getattr(self, name) > 0:
                raise InputError(f"A simulation needs '{name}' above 0, not {getattr(self, name)}.")
        for name in ("gold_share", "review_share"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"A simulation needs '{name}' between 0 and 1.")

    def date_of(self, day: int) -> date:
        return self.first_day + timedelta(days=day)


SIZES = {
    "tiny": Size(users=40, tasks=200, days=7, passes_per_answer=1.0, pace=1.2),
    "demo": Size(users=300, tasks=5_000, days=14),
    "large": Size(
        users=50_000,
        tasks=1_000_000,
        days=30,
        categories=20,
        answers_per_task=6,
        passes_per_answer=0.9,
        pace=1.7,
        gold_share=0.02,
        review_share=0.005,
    ),
}
