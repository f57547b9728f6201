"""Loads models that exist as Python code: `--model`, Gluon blocks and GluonTS predictors."""
