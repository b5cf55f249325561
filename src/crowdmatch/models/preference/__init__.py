"""How much each user would like each task, and how offers are shared out."""
