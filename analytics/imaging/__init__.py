"""The imaging subject's workflows."""
