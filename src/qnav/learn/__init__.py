"""The learners, the recipes that combine them, and the agent."""
