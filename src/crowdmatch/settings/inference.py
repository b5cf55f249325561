"""How truths are inferred and which tasks go to an expert."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveFloat, field_validator

from crowdmatch.kinds import method_names
from crowdmatch.settings.group import SettingsGroup

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[*method_names()]
ReviewRule = Literal["gain", "random", "disagreement", "contributors"]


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
    review_rule: ReviewRule = Field(
        "gain",
        description="What orders the queue: expected gain, chance, the largest disagreement or "
        "the most contributors.",
    )
    audit_share: float = Field(
        0.04, ge=0, le=1, description="The share of the queue that is drawn at random."
    )
    settled_confidence: float = Field(
        0.95, gt=0.5, lt=1, description="The confidence at which a task needs no more answers."
    )
    alpha_mean: float = Field(1, description="For glad and efusion: the prior mean of expertise.")
    alpha_sd: float = Field(1, gt=0, description="The standard deviation of that prior.")
    beta_mean: float = Field(
        1, gt=0, description="For glad and efusion: the prior mean of difficulty."
    )
    beta_sd: float = Field(0.5, gt=0, description="The standard deviation of that prior.")
    expert_alpha: float | None = Field(
        None,
        gt=0,
        description="For efusion: the expert's expertise. Unset, the value that gives "
        "`expert_accuracy` on a task of difficulty `beta_mean`.",
    )
    class_prior: dict[str, PositiveFloat] = Field(
        {},
        description="For glad and efusion: how common each label is, such as yes=0.2,no=0.8. "
        "Labels left out share what remains of 1. With a category's name, as in spam.yes=0.01, "
        "the shares replace the others in that category.",
    )

    @field_validator("class_prior", mode="before")
    @classmethod
    def _flatten_categories(cls, prior: object) -> object:
        """A table for a category, as in TOML or Python, becomes the dotted names of a flag."""
        if not isinstance(prior, Mapping):
            return prior
        flat: dict[object, object] = {}
        for name, value in prior.items():
            if isinstance(value, Mapping):
                flat |= {f"{name}.{label}": share for label, share in value.items()}
            else:
                flat[name] = value
        return flat

    @field_validator("review_budget", mode="before")
    @classmethod
    def _keep_a_share_a_share(cls, budget: object) -> object:
        """As text, 1.0 would pass for the count 1."""
        return float(budget) if isinstance(budget, str) and "." in budget else budget
