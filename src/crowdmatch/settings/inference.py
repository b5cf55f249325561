"""How truths are inferred and which tasks go to an expert."""

from typing import Annotated, Literal

from pydantic import Field

from crowdmatch.settings.group import SettingsGroup

MethodName = Literal[
    "auto", "majority", "mean", "median", "crh", "dawid_skene", "glad", "efusion", "urp"
]


class InferenceSettings(SettingsGroup):
    method: MethodName = Field("auto", description="How answers are combined.")
    expert_accuracy: float = Field(
        0.95, gt=0.5, le=1, description="How often a review is right; 1 makes reviews gold."
    )
    review_budget: Annotated[int, Field(ge=0)] | Annotated[float, Field(ge=0, le=1)] | None = Field(
        None,
        description="Rows in the queue: a count such as 50 or a share such as 0.1. "
        "Unset, 5% of the tasks without gold or review, and at least 20.",
    )
    settled_confidence: float = Field(
        0.95, gt=0.5, lt=1, description="The confidence at which a task needs no more answers."
    )
