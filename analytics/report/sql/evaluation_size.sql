-- The cases and controls that one run's risk model scored, in the test split and outside it.
select
    count(*) filter (is_case and split = 'test') as test_cases,
    count(*) filter (not is_case and split = 'test') as test_controls,
    count(*) filter (is_case and split <> 'test') as other_cases,
    count(*) filter (not is_case and split <> 'test') as other_controls
from results.risk_scores
where run_id = $run_id
