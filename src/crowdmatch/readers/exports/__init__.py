"""Platform exports."""
