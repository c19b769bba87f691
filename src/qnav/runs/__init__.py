"""Whole jobs, such as training or deploying. Each has a settings record, a function and a result."""
