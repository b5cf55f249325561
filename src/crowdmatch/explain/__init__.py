"""Why a night says what it does about one task or user, from its published files alone."""

from crowdmatch.explain.render import render_task, render_user
from crowdmatch.explain.task import explain_task
from crowdmatch.explain.user import explain_user

__all__ = ["explain_task", "explain_user", "render_task", "render_user"]
