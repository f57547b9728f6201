"""What code written for MXNet needs, beyond MXNet's inference modules, to run without edits."""
