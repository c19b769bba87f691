"""The `qnav` command, which only parses options and prints. Heavy libraries are imported on use."""
