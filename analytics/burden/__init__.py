"""The workflows of the burden analyses: forecasts and joinpoint regression."""
