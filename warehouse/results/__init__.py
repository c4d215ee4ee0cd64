"""The append-only `results` schema, declared in SQLModel, and how a run gets into it."""
