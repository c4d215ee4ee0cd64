# An Epimart study. Put your own SQL in models/, where it can ref('cohort') and source('results', 'risk_scores').
name: study
profile: epimart
model-paths: [models]

flags:
  send_anonymous_usage_stats: false

# The study design. Build again after a change.
vars:
