"""Factor selection and risk models for matched case-control data."""
