"""The workflows of risk prediction from claims."""
