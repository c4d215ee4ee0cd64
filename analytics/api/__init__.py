"""The methods of `Study`, one module per group of workflows."""
